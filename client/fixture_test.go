package client_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/controller/sandbox"
	"paddock.dev/paddock/internal/controller/snapshot"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/testenv"
	"paddock.dev/paddock/internal/testenv/fakenode"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// fixture is the controllers, a node, and a user with the shipped edit role in one namespace.
type fixture struct {
	*testenv.Env
	t               *testing.T
	ctx             context.Context
	node            *fakenode.Node
	verbs           *paddock.Client
	stopControllers func()
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	env := testenv.New(t)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	var edit rbacv1.ClusterRole
	testenv.Must(t, env.Client.Get(ctx, client.ObjectKey{Name: "paddock:sandbox-edit"}, &edit))
	user, err := kube.NewClient(env.User(t, "editor", edit.Rules...))
	testenv.Must(t, err)
	testenv.Eventually(t, func() error { return user.List(ctx, &agentsv1.SandboxList{}, client.InNamespace(env.Namespace)) })
	f := &fixture{Env: env, t: t, ctx: ctx, node: fakenode.Start(t, env), verbs: paddock.New(user)}
	f.startControllers()
	return f
}

func (f *fixture) startControllers() {
	f.stopControllers = f.RunControllers(f.t, setupSnapshots, func(mgr manager.Manager) error { return sandbox.Setup(mgr, "cluster.local") })
}

func (f *fixture) create(name string, opts paddock.CreateOptions) *agentsv1.Sandbox {
	f.t.Helper()
	sb, err := f.verbs.Create(f.ctx, f.Key(name), opts)
	testenv.Must(f.t, err)
	return sb
}

// apply creates a Sandbox as a manifest would, and waits for it.
func (f *fixture) apply(name string, edit func(*agentsv1.Sandbox)) {
	f.t.Helper()
	sb := &agentsv1.Sandbox{ObjectMeta: f.Meta(name)}
	sb.Spec.PodTemplate.Spec.Containers = []corev1.Container{{Name: "main", Image: paddockv1.BaseImage}}
	edit(sb)
	testenv.Must(f.t, f.Client.Create(f.ctx, sb))
	_, err := f.verbs.WaitReady(f.ctx, f.Key(name), nil)
	testenv.Must(f.t, err)
}

func (f *fixture) sandbox(name string) *agentsv1.Sandbox {
	f.t.Helper()
	sb := &agentsv1.Sandbox{}
	testenv.Must(f.t, f.Client.Get(f.ctx, f.Key(name), sb))
	return sb
}

func (f *fixture) pod(name string) *corev1.Pod {
	f.t.Helper()
	pod, err := kube.Find[corev1.Pod](f.ctx, f.Client, f.Namespace, name)
	testenv.Must(f.t, err)
	return pod
}

func (f *fixture) resume(name string) *agentsv1.Sandbox {
	f.t.Helper()
	sb, err := f.verbs.Resume(f.ctx, f.Key(name))
	testenv.Must(f.t, err)
	return sb
}

func (f *fixture) count(list client.ObjectList) int {
	f.t.Helper()
	testenv.Must(f.t, f.Client.List(f.ctx, list, client.InNamespace(f.Namespace)))
	return meta.LenList(list)
}

// settles waits until the namespace holds exactly so many objects.
func (f *fixture) settles(sandboxes, pods, snapshots int) {
	f.t.Helper()
	testenv.Eventually(f.t, func() error {
		got := [3]int{f.count(&agentsv1.SandboxList{}), f.count(&corev1.PodList{}), f.count(&paddockv1.SandboxSnapshotList{})}
		if want := [3]int{sandboxes, pods, snapshots}; got != want {
			return fmt.Errorf("sandboxes, pods and snapshots number %v, want %v", got, want)
		}
		return nil
	})
}

func wantStatus(t *testing.T, err error, code int32, cause string) {
	t.Helper()
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || status.Status().Code != code || !strings.Contains(err.Error(), cause) {
		t.Fatalf("got %#v, want status %d that mentions %q", err, code, cause)
	}
}

// awaitRefusal returns once admission has heard of whatever is to forbid obj.
func (f *fixture) awaitRefusal(obj client.Object) {
	f.t.Helper()
	testenv.Eventually(f.t, func() error {
		if err := f.Client.Create(f.ctx, obj.DeepCopyObject().(client.Object), client.DryRunAll); !apierrors.IsForbidden(err) {
			return errors.Join(errors.New("not forbidden yet"), err)
		}
		return nil
	})
}

// setupSnapshots adds the controller for nodes that keep no checkpoints.
func setupSnapshots(mgr manager.Manager) error { return snapshot.Setup(mgr, nil) }
