package network

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/yaml"

	"paddock.dev/paddock/internal/kube/kubemanager"
	"paddock.dev/paddock/internal/testenv"
)

// node plays the daemon.
type node struct {
	*Network
	router place
	kill   func()
}

func openNode(t testing.TB, cfg Config) *node {
	t.Helper()
	n, err := Open(t.Context(), cfg)
	must(t, err)
	t.Cleanup(func() { must(t, n.Close()) })
	return &node{Network: n, router: openPlace(t, cfg.pin(), cfg.gateway())}
}

// watch runs a manager with the rights that a node has, whose cache sees policies late by lag.
func (n *node) watch(t testing.TB, env *testenv.Env, lag time.Duration) *node {
	t.Helper()
	return n.watchWith(t, env, lag, n.Watch)
}

func (n *node) watchWith(t testing.TB, env *testenv.Env, lag time.Duration, setup func(manager.Manager) error) *node {
	t.Helper()
	mgr, err := kubemanager.New(env.As("system:node:test", "paddock:nodes"), manager.Options{
		Cache: cache.Options{ByObject: map[client.Object]cache.ByObject{
			&networkingv1.NetworkPolicy{}: {Transform: func(obj any) (any, error) { time.Sleep(lag); return obj, nil }},
		}},
	})
	must(t, err)
	must(t, setup(mgr))
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := mgr.Start(ctx); err != nil {
			t.Error(err)
		}
	})
	n.kill = func() { cancel(); running.Wait(); must(t, n.Close()) }
	t.Cleanup(n.kill)
	return n
}

// newEnv returns a fresh namespace. Nodes may read its Pods, as the Node authorizer would let them.
func newEnv(t testing.TB) *testenv.Env {
	t.Helper()
	env := testenv.New(t)
	meta := metav1.ObjectMeta{Name: "test-node-pods"}
	for _, obj := range []client.Object{
		&rbacv1.ClusterRole{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"list", "watch"}},
		}},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: meta,
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: meta.Name},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: "system:node:test"}},
		},
	} {
		must(t, client.IgnoreAlreadyExists(env.Client.Create(t.Context(), obj)))
	}
	t.Cleanup(func() {
		must(t, env.Client.DeleteAllOf(context.Background(), &networkingv1.NetworkPolicy{}, client.InNamespace(env.Namespace)))
	})
	return env
}

type testPod struct {
	place
	*corev1.Pod
}

// newPod makes a Pod with label app=name, whose port 81 is named alt.
func newPod(t testing.TB, env *testenv.Env, name string) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{ObjectMeta: env.Meta(name), Spec: corev1.PodSpec{Containers: []corev1.Container{
		{Name: "main", Image: "none", Ports: []corev1.ContainerPort{{Name: "alt", ContainerPort: 81}}},
	}}}
	pod.Labels = map[string]string{"app": name}
	must(t, env.Client.Create(t.Context(), pod))
	return pod
}

// start attaches a Pod, and plays a sandbox that serves at ports 80 to 82.
func (n *node) start(t testing.TB, pod *corev1.Pod) testPod {
	t.Helper()
	a, err := n.Attach(t.Context(), pod)
	must(t, err)
	defer a.Close()
	p := testPod{openPlace(t, a.Path, a.IP), pod}
	p.serve(t, 80, 81, 82)
	return p
}

func newPolicy(t testing.TB, env *testenv.Env, name, spec string) *networkingv1.NetworkPolicy {
	t.Helper()
	np := &networkingv1.NetworkPolicy{ObjectMeta: env.Meta(name)}
	must(t, yaml.UnmarshalStrict([]byte(spec), &np.Spec))
	must(t, env.Client.Create(t.Context(), np))
	return np
}

func label(t testing.TB, env *testenv.Env, obj client.Object, key, value string) {
	t.Helper()
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"labels":{%q:%q}}}`, key, value))
	must(t, env.Client.Patch(t.Context(), obj, patch))
}
