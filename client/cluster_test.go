package client_test

import (
	"errors"
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/controller/claim"
	"paddock.dev/paddock/internal/controller/pool"
	"paddock.dev/paddock/internal/controller/sandbox"
	"paddock.dev/paddock/internal/controller/template"
	"paddock.dev/paddock/internal/testenv"
	"paddock.dev/paddock/internal/testenv/fakenode"
)

// cluster is a namespace with the real controllers, and a node that runs nothing.
type cluster struct {
	*testenv.Env
	t     *testing.T
	node  *fakenode.Node
	stop  func()
	verbs *paddock.Client
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{Env: testenv.New(t), t: t}
	c.verbs = paddock.New(c.Client)
	c.start()
	c.node = fakenode.Start(t, c.Env)
	return c
}

func (c *cluster) start() {
	sandboxes := func(mgr manager.Manager) error { return sandbox.Setup(mgr, "cluster.local") }
	claims := func(mgr manager.Manager) error { return claim.Setup(mgr, []string{claim.DefaultLabelDomain}) }
	c.stop = c.RunControllers(c.t, sandboxes, setupSnapshots, template.Setup, pool.Setup, claims)
}

// observe calls see with every event of a kind, in order, until the test ends.
func (c *cluster) observe(list client.ObjectList, see func(watch.Event)) {
	// From a list's version, since the API server's cache of a quiet kind may never reach the newest.
	testenv.Must(c.t, c.Client.List(c.t.Context(), list, client.InNamespace(c.Namespace), &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}))
	events, err := c.Client.Watch(c.t.Context(), list, &client.ListOptions{Namespace: c.Namespace, Raw: &metav1.ListOptions{ResourceVersion: list.GetResourceVersion()}})
	testenv.Must(c.t, err)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for event := range events.ResultChan() {
			see(event)
		}
	}()
	c.t.Cleanup(func() {
		events.Stop()
		<-done
	})
}

// fill makes template t and pool p, and waits until the pool is full.
func (c *cluster) fill(image string, size int32) (*extv1.SandboxWarmPool, error) {
	_, err := c.verbs.TemplateFromImage(c.t.Context(), c.Key("t"), image, nil)
	testenv.Must(c.t, err)
	p, err := c.verbs.CreatePool(c.t.Context(), c.Key("p"), "t", size)
	testenv.Must(c.t, err)
	return c.full(p)
}

func (c *cluster) full(p *extv1.SandboxWarmPool) (*extv1.SandboxWarmPool, error) {
	return c.verbs.WaitPool(c.t.Context(), p, func(*extv1.SandboxWarmPool) {})
}

func (c *cluster) claim(edit func(*extv1.SandboxClaimSpec)) (*extv1.SandboxClaim, error) {
	request := paddock.NewClaim(c.Key("p"))
	edit(&request.Spec)
	return c.verbs.Claim(c.t.Context(), request)
}

func plain(*extv1.SandboxClaimSpec) {}

func (c *cluster) sandboxes(opts ...client.ListOption) []agentsv1.Sandbox {
	var list agentsv1.SandboxList
	testenv.Must(c.t, c.Client.List(c.t.Context(), &list, append(opts, client.InNamespace(c.Namespace))...))
	return list.Items
}

func (c *cluster) members() []agentsv1.Sandbox {
	return c.sandboxes(client.HasLabels{agentsv1.SandboxWarmPoolLabel})
}

func (c *cluster) patch(obj client.Object, name, patch string) {
	c.t.Helper()
	obj.SetNamespace(c.Namespace)
	obj.SetName(name)
	testenv.Must(c.t, c.Client.Patch(c.t.Context(), obj, client.RawPatch("application/merge-patch+json", []byte(patch))))
}

// await returns the named object once it is as wanted.
func await[T any, P interface {
	*T
	client.Object
}](c *cluster, name string, wanted func(P) bool) (obj P) {
	c.t.Helper()
	testenv.Eventually(c.t, func() error {
		obj = new(T)
		err := c.Client.Get(c.t.Context(), c.Key(name), obj)
		if err == nil && !wanted(obj) {
			err = fmt.Errorf("still %+v", obj)
		}
		return err
	})
	return obj
}

func (c *cluster) awaitGone(obj client.Object, name string) {
	c.t.Helper()
	testenv.Eventually(c.t, func() error {
		if err := c.Client.Get(c.t.Context(), c.Key(name), obj); !apierrors.IsNotFound(err) {
			return errors.Join(fmt.Errorf("%s is still there", name), err)
		}
		return nil
	})
}

func wantReason(t *testing.T, err error, reason string) {
	t.Helper()
	if failure, ok := errors.AsType[*paddock.NotReadyError](err); !ok || failure.Reason != reason {
		t.Errorf("got %v, want reason %s", err, reason)
	}
}
