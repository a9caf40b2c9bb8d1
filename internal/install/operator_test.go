package install

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/deploy"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// cluster is an API server with an operator, in which the test plays every other controller.
type cluster struct {
	*testing.T
	*testenv.Env
}

func newCluster(t *testing.T) cluster {
	c := cluster{t, testenv.New(t)}
	all, err := Manifests("image:1", nil)
	must(t, err)
	for _, obj := range all {
		must(t, applyObject(t.Context(), c.Client, obj, installOwner))
	}
	return c
}

func (c cluster) operate() {
	var running sync.WaitGroup
	ctx, cancel := context.WithCancel(c.Context())
	c.Cleanup(func() { cancel(); running.Wait() })
	cfg := c.As("system:serviceaccount:" + deploy.Namespace + ":" + operatorName)
	running.Go(func() {
		if err := Operate(ctx, cfg, Release{"v1.0.0", "image:1"}); err != nil {
			c.Error(err)
		}
	})
}

func (c cluster) patch(obj client.Object, patch string) error {
	data, err := yaml.YAMLToJSON([]byte(patch))
	return errors.Join(err, c.Client.Patch(c.Context(), obj, client.RawPatch(types.MergePatchType, data)))
}

// rollOut marks the workloads ready.
func (c cluster) rollOut() error {
	server, node := &appsv1.Deployment{}, &appsv1.DaemonSet{}
	if err := errors.Join(c.Client.Get(c.Context(), own(serverName), server), c.Client.Get(c.Context(), own(nodeName), node)); err != nil {
		return err
	}
	n := *server.Spec.Replicas
	server.Status = appsv1.DeploymentStatus{ObservedGeneration: server.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n}
	node.Status = appsv1.DaemonSetStatus{ObservedGeneration: node.Generation, DesiredNumberScheduled: 1, UpdatedNumberScheduled: 1, NumberAvailable: 1}
	return errors.Join(c.Client.Status().Update(c.Context(), server), c.Client.Status().Update(c.Context(), node))
}

// expect waits for a status whose messages hold a part, doing each of meanwhile before it looks.
func (c cluster) expect(want, part string, meanwhile ...func() error) {
	c.Helper()
	testenv.Eventually(c, func() (err error) {
		for _, do := range meanwhile {
			err = errors.Join(err, do())
		}
		var inst paddockv1.Installation
		must(c, c.Client.Get(c.Context(), installationKey, &inst))
		if s := inst.Status; summarize(s) != want || !strings.Contains(fmt.Sprint(s.Conditions), part) || s.ObservedGeneration != inst.Generation {
			return errors.Join(err, fmt.Errorf("got %+v, want %q with %q", s, want, part))
		}
		return err
	})
}

func own(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: deploy.Namespace, Name: name}
}

func TestOperator(t *testing.T) {
	const deployed = "Deployed v1.0.0/v1.0.0 A:DeployCompleted"
	c, ctx, inst := newCluster(t), t.Context(), &paddockv1.Installation{Name: paddockv1.InstallationName}

	otherController := &appsv1.Deployment{}
	must(t, c.Client.Get(ctx, own(operatorName), otherController))
	otherController.ObjectMeta = c.Meta("agent-sandbox-controller")
	must(t, c.Client.Create(ctx, otherController))
	c.operate()
	c.expect("Error / D:OtherController", "scale deployment/agent-sandbox-controller --replicas=0")
	must(t, c.patch(otherController, "spec: {replicas: 0}"))

	// This API server has had package deploy applied by another hand.
	c.expect("Deploying v1.0.0/ P:DeployStarted D:ObjectsExist", managedLabel)
	shared, err := sharedObjects(&inst.Spec)
	must(t, err)
	for _, obj := range shared {
		if obj.GetKind() != crdKind {
			must(t, c.patch(obj, fmt.Sprintf("metadata: {labels: {%s: %s}}", managedLabel, operatorName)))
		}
	}
	c.expect("Deploying v1.0.0/ P:DeployStarted", "Deployment paddock-server wants 2 Pods")
	c.expect(deployed, "", c.rollOut)

	t.Log("Drift is repaired, and what others have added stays.")
	role, authority, account := &rbacv1.ClusterRole{Name: "paddock:server"}, &corev1.ConfigMap{}, &corev1.ServiceAccount{Namespace: deploy.Namespace, Name: nodeName}
	must(t, c.Client.Get(ctx, own(authorityName), authority))
	certificate := authority.Data["ca.crt"]
	must(t, errors.Join(c.patch(role, "{rules: [], metadata: {labels: {mine: x}}}"), c.patch(authority, "data: {ca.crt: edited}"), c.Client.Delete(ctx, account)))
	c.expect(deployed, "", func() error {
		err := errors.Join(c.Client.Get(ctx, client.ObjectKeyFromObject(role), role), c.Client.Get(ctx, own(authorityName), authority), c.Client.Get(ctx, own(nodeName), account))
		if len(role.Rules) == 0 || role.Labels["mine"] != "x" || authority.Data["ca.crt"] != certificate {
			return fmt.Errorf("got %v and %v", role, authority)
		}
		return err
	})

	t.Log("A write that fails shows, until it is fixed.")
	must(t, c.patch(inst, "spec: {infra: {nodeSelector: {'not a label': x}}}"))
	c.expect("Error v1.0.0/v1.0.0 D:ConfigError", "not a label")

	t.Log("A part that is switched off is pruned, but only after the rollout.")
	gateway := client.ObjectKey{Namespace: "paddock-clusters", Name: "paddock:gateway"}
	must(t, c.patch(inst, `spec: {gateway: false, infra: {nodeSelector: {'not a label': null, pool: infra},
  tolerations: [{key: CriticalAddonsOnly, operator: Exists}, {key: infra, operator: Exists}]}}`))
	c.expect("Deployed v1.0.0/v1.0.0 A:SpecChanged P:SpecChanged", "wants 2 Pods")
	must(t, c.Client.Get(ctx, gateway, &rbacv1.Role{}))
	c.expect(deployed, "", c.rollOut, func() error {
		if role, err := kube.Find[rbacv1.Role](ctx, c.Client, gateway.Namespace, gateway.Name); role != nil || err != nil {
			return errors.Join(err, errors.New("the gateway still has its role"))
		}
		return nil
	})
	var server appsv1.Deployment
	must(t, c.Client.Get(ctx, own(serverName), &server))
	if pod := server.Spec.Template.Spec; len(pod.Tolerations) != 2 || pod.NodeSelector["pool"] != "infra" || !strings.Contains(fmt.Sprint(pod.Containers[0].Args), "--gateway=false") {
		t.Errorf("the server's Pod is %+v", pod)
	}

	t.Log("The schema refuses what cannot work.")
	for patch, why := range map[string]string{
		"spec: {node: {podCIDR: 10.0.0.0/16}}": "immutable", "spec: {node: {podCIDR: 10.0.0.0/24}}": "/21 or larger",
		"spec: {node: {dataDir: /var/lib}}": "paddock-node", "spec: {node: {sharePercent: 101}}": "100",
	} {
		if err := c.patch(inst, patch); !strings.Contains(fmt.Sprint(err), why) {
			t.Errorf("%s: got %v, want %q", patch, err, why)
		}
	}

	t.Log("A node cannot take another's addresses.")
	node := &corev1.Node{Name: "a-paddock", Annotations: map[string]string{paddockv1.PodCIDRAnnotation: "100.80.0.0/21"}}
	must(t, c.Client.Create(ctx, node))
	asNode, err := kube.NewClient(c.As("system:node:a-paddock", "system:nodes", "system:masters"))
	must(t, err)
	testenv.Eventually(t, func() error {
		node.Annotations[paddockv1.PodCIDRAnnotation] = "100.80.8.0/21"
		if err := asNode.Status().Update(ctx, node, client.DryRunAll); !strings.Contains(fmt.Sprint(err), "only Paddock's operator") {
			return fmt.Errorf("got %w, want a refusal", err)
		}
		return nil
	})

	t.Log("Deleting the Installation loses no sandbox.")
	sandbox := &agentsv1.Sandbox{ObjectMeta: c.Meta("kept")}
	sandbox.Spec.PodTemplate.Spec.Containers = []corev1.Container{{Name: "main", Image: "none"}}
	must(t, errors.Join(c.Client.Create(ctx, sandbox), c.Client.Delete(ctx, inst)))
	c.expect("Deleting v1.0.0/v1.0.0 A:DeployCompleted D:InUse", "sandboxes (1)")
	must(t, c.Client.Delete(ctx, sandbox))
	testenv.Eventually(t, func() error {
		if ns, _ := kube.Find[corev1.Namespace](ctx, c.Client, "", gateway.Namespace); ns != nil && ns.DeletionTimestamp != nil {
			ns.Spec.Finalizers = nil
			must(t, c.Client.SubResource("finalize").Update(ctx, ns))
		}
		if left, err := (Client{Kube: c.Client}).Get(ctx); left != nil || err != nil {
			return errors.Join(err, fmt.Errorf("still there: %+v", left))
		}
		return nil
	})
	if err := c.Client.Get(ctx, client.ObjectKeyFromObject(role), role); !isAbsent(err) {
		t.Errorf("a child outlasts the Installation: %v", err)
	}
}
