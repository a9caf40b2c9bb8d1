package client_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/template"
	"paddock.dev/paddock/internal/testenv"
)

func TestTemplateFromImageMatchesCreate(t *testing.T) {
	c := newCluster(t)
	for name, opts := range map[string]paddock.CreateOptions{"idle": {}, "job": {Image: "python", Command: []string{"true"}}} {
		sb, err := c.verbs.Create(t.Context(), c.Key(name), opts)
		testenv.Must(t, err)
		tmpl, err := c.verbs.TemplateFromImage(t.Context(), c.Key(name), opts.Image, opts.Command)
		testenv.Must(t, err)
		if diff := cmp.Diff(sb.Spec.SandboxBlueprint, tmpl.Spec.SandboxBlueprint); diff != "" {
			t.Errorf("%s (-sandbox +template):\n%s", name, diff)
		}
	}
}

func TestPoolFromSnapshot(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	env, sandboxes := c.Env, c.verbs
	source := &extv1.SandboxTemplate{ObjectMeta: env.Meta("offline"), Spec: extv1.SandboxTemplateSpec{NetworkPolicy: &extv1.NetworkPolicySpec{}}}
	source.Spec.PodTemplate.Spec = paddock.ImagePod("python", nil)
	testenv.Must(t, env.Client.Create(ctx, source))
	_, err := c.verbs.Create(ctx, c.Key("s"), paddock.CreateOptions{Template: source.Name})
	testenv.Must(t, err)
	_, err = sandboxes.Snapshot(ctx, c.Key("s"), paddock.SnapshotOptions{Name: "good"})
	testenv.Must(t, err)
	c.node.FailCaptures.Store(true)
	testenv.Must(t, c.Client.Create(ctx, &paddockv1.SandboxSnapshot{ObjectMeta: c.Meta("bad"), Spec: paddockv1.SandboxSnapshotSpec{SandboxName: "s"}}))

	if _, err := c.verbs.TemplateFromSnapshot(ctx, env.Key("t"), "bad"); !apierrors.IsConflict(err) {
		t.Errorf("a failed snapshot gives %v", err)
	}
	author := func(name string, onSnapshots ...string) client.WithWatch {
		c, err := kube.NewClient(env.User(t, name,
			rbacv1.PolicyRule{APIGroups: []string{extv1.GroupVersion.Group}, Resources: []string{"sandboxtemplates"}, Verbs: []string{"get", "create"}},
			rbacv1.PolicyRule{APIGroups: []string{paddockv1.GroupVersion.Group}, Resources: []string{"sandboxsnapshots"}, Verbs: onSnapshots},
		))
		testenv.Must(t, err)
		return c
	}
	reader, user := author("reader", "get"), author("user", "get", "use")
	testenv.Eventually(t, func() error {
		if _, err := paddock.New(reader).TemplateFromSnapshot(ctx, env.Key("refused"), "good"); !strings.Contains(fmt.Sprint(err), "use sandboxsnapshots named good") {
			return fmt.Errorf("without the verb use: %w", err)
		}
		return nil
	})
	var tmpl *extv1.SandboxTemplate
	testenv.Eventually(t, func() (err error) {
		tmpl, err = paddock.New(user).TemplateFromSnapshot(ctx, env.Key("t"), "good")
		return err
	})
	if template.Snapshot(tmpl) != "good" || tmpl.Spec.NetworkPolicy == nil || !cmp.Equal(tmpl.Spec.PodTemplate.Spec, source.Spec.PodTemplate.Spec) {
		t.Errorf("got %+v, want the source's Pod and network rules, and the snapshot", tmpl.Spec)
	}

	p, err := c.verbs.CreatePool(ctx, c.Key("p"), "t", 1)
	testenv.Must(t, err)
	_, err = c.full(p)
	testenv.Must(t, err)
	got, err := c.claim(plain)
	testenv.Must(t, err)
	name := got.Status.SandboxStatus.Name
	await(c, name, func(pod *corev1.Pod) bool { return pod.Annotations[paddockv1.SnapshotAnnotation] == "good" })

	c.node.FailCaptures.Store(false)
	err = sandboxes.Pause(ctx, c.Key(name))
	testenv.Must(t, err)
	await(c, got.Name, because("SandboxSuspended"))
	_, err = sandboxes.Resume(ctx, c.Key(name))
	testenv.Must(t, err)
	if now := await(c, got.Name, because("DependenciesReady")).Status.SandboxStatus.Name; now != name {
		t.Errorf("after a pause the claim has %s, want %s", now, name)
	}
}

func TestDeleteTemplateWaitsForItsUsers(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	refused := func(because string) {
		t.Helper()
		if err := c.verbs.DeleteTemplate(ctx, c.Key("t")); !strings.Contains(fmt.Sprint(err), because) {
			t.Errorf("got %v, want a refusal for %s", err, because)
		}
	}
	_, err := c.fill("", 1)
	testenv.Must(t, err)
	sb, err := c.verbs.Create(ctx, c.Key("s"), paddock.CreateOptions{Template: "t"})
	testenv.Must(t, err)
	refused(`pool "p"`)
	testenv.Must(t, c.verbs.DeletePool(ctx, c.Key("p")))
	refused(`sandbox "s"`)
	testenv.Must(t, c.Client.Delete(ctx, sb))
	testenv.Must(t, c.verbs.DeleteTemplate(ctx, c.Key("t")))
}

func TestInvalidObjectsAreRefusedOnApply(t *testing.T) {
	env := testenv.New(t)
	const (
		pool     = "SandboxWarmPool, spec: {sandboxTemplateRef: {name: t}, "
		claim    = "SandboxClaim, spec: {warmPoolRef: {name: p}, "
		template = "SandboxTemplate, spec: {podTemplate: {spec: {containers: [{name: a}]}}, "
	)
	for object, complaint := range map[string]string{
		pool + "replicas: 0}":                                                                                   "",
		pool + "replicas: -1}":                                                                                  "spec.replicas",
		pool + "readinessGracePeriodSeconds: 29}":                                                               "spec.readinessGracePeriodSeconds",
		pool + "updateStrategy: {type: Rolling}}":                                                               "spec.updateStrategy.type",
		template + "networkPolicy: {}}":                                                                         "",
		template + "envVarsInjectionPolicy: Sometimes}":                                                         "spec.envVarsInjectionPolicy",
		"SandboxClaim, spec: {warmPoolRef: {name: ''}}":                                                         "spec.warmPoolRef.name",
		claim + "lifecycle: {ttlSecondsAfterFinished: -1}}":                                                     "ttlSecondsAfterFinished",
		claim + "env: [{name: A, value: ''}]}":                                                                  "",
		claim + "env: [{name: A=B, value: c}]}":                                                                 "spec.env[0].name",
		claim + "additionalPodMetadata: {labels: {app: a}}}":                                                    "need a domain",
		claim + "volumeClaimTemplates: [{spec: {}}]}":                                                           "name is required",
		claim + "additionalPodMetadata: {annotations: {paddock.dev/snapshot: s}}}":                              "reserved",
		claim + "additionalPodMetadata: {annotations: {a.k8s.io/b: c}}}":                                        "reserved",
		claim + "additionalPodMetadata: {annotations: {notk8s.io/b: c}}}":                                       "",
		claim + "additionalPodMetadata: {annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: 'no'}}}": "",
		claim + "volumeClaimTemplates: [{metadata: {name: a}, spec: {}}, {metadata: {name: a}, spec: {}}]}":     "unique",
	} {
		obj := &unstructured.Unstructured{}
		testenv.Must(t, yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: %s, metadata: {name: a, namespace: %s}, kind: %s}", extv1.GroupVersion, env.Namespace, object), obj))
		err := env.Client.Create(t.Context(), obj, client.DryRunAll)
		if (err == nil) != (complaint == "") || !strings.Contains(fmt.Sprint(err), complaint) {
			t.Errorf("%s: got %v, want %q", object, err, complaint)
		}
	}
}

func TestATemplateKeepsTheTokenMountOfItsSnapshot(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	for name, tc := range map[string]struct {
		account *bool
		want    bool
	}{"silent": {nil, true}, "refusing": {new(false), false}} {
		testenv.Must(t, c.Client.Create(ctx, &corev1.ServiceAccount{ObjectMeta: c.Meta(name), AutomountServiceAccountToken: tc.account}))
		sb := &agentsv1.Sandbox{ObjectMeta: c.Meta(name)}
		pod := &sb.Spec.PodTemplate.Spec
		*pod = paddock.ImagePod("python", nil)
		pod.ServiceAccountName, pod.AutomountServiceAccountToken = name, nil
		testenv.Must(t, c.Client.Create(ctx, sb))
		_, err := c.verbs.WaitReady(ctx, c.Key(name), nil)
		testenv.Must(t, err)
		_, err = c.verbs.Snapshot(ctx, c.Key(name), paddock.SnapshotOptions{Name: name})
		testenv.Must(t, err)
		tmpl, err := c.verbs.TemplateFromSnapshot(ctx, c.Key(name), name)
		testenv.Must(t, err)
		if got := tmpl.Spec.PodTemplate.Spec.AutomountServiceAccountToken; got == nil || *got != tc.want {
			t.Errorf("with a %s account, automountServiceAccountToken is %v, want %v", name, got, tc.want)
		}
	}
}
