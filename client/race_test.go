package client_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/controller/sandbox"
	"paddock.dev/paddock/internal/controller/snapshot"
	"paddock.dev/paddock/internal/testenv"
)

// hooks let a test act between two steps of a controller. Either may be nil.
type hooks struct {
	afterGet     func(*agentsv1.Sandbox)
	beforeCreate func(context.Context, *agentsv1.Sandbox)
}

type hookedClient struct {
	client.Client
	hooks
}

func (c hookedClient) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	err := c.Client.Get(ctx, key, obj, opts...)
	if sb, ok := obj.(*agentsv1.Sandbox); ok && err == nil && c.afterGet != nil {
		c.afterGet(sb)
	}
	return err
}

func (c hookedClient) Create(ctx context.Context, obj client.Object, opts ...client.CreateOption) error {
	if sb, ok := obj.(*agentsv1.Sandbox); ok && c.beforeCreate != nil {
		c.beforeCreate(ctx, sb)
	}
	return c.Client.Create(ctx, obj, opts...)
}

type hookedManager struct {
	manager.Manager
	hooks
}

func (m hookedManager) GetClient() client.Client { return hookedClient{m.Manager.GetClient(), m.hooks} }

func (f *fixture) restartControllersWith(h hooks) {
	f.stopControllers()
	f.stopControllers = f.RunControllers(f.t,
		func(mgr manager.Manager) error { return snapshot.Setup(hookedManager{mgr, h}, nil) },
		func(mgr manager.Manager) error { return sandbox.Setup(hookedManager{mgr, h}, "cluster.local") },
	)
}

func (f *fixture) patch(name, format string, args ...any) error {
	return f.Client.Patch(f.ctx, &agentsv1.Sandbox{ObjectMeta: f.Meta(name)}, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...)))
}

func TestARenewalBeatsAReaderThatSawTheExpiry(t *testing.T) {
	for name, ending := range map[string]string{
		"delete": `{"spec": {"shutdownPolicy": "Delete"}}`,
		"retain": `{"spec": {"shutdownPolicy": "Retain"}}`,
		"pause":  `{"metadata": {"annotations": {"` + paddockv1.PauseAtExpiryAnnotation + `": "true"}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			before := f.create("a", paddock.CreateOptions{})
			endIn := func(d time.Duration) error {
				return f.patch("a", `{"spec": {"shutdownTime": %q}}`, time.Now().Add(d).Format(time.RFC3339))
			}
			renewed := make(chan error, 1)
			renew := sync.OnceFunc(func() { renewed <- endIn(time.Hour) })
			f.restartControllersWith(hooks{afterGet: func(sb *agentsv1.Sandbox) {
				if end := sb.Spec.ShutdownTime; end != nil && time.Until(end.Time) < 0 {
					renew()
				}
			}})
			testenv.Must(t, f.patch("a", "%s", ending))
			testenv.Must(t, endIn(-time.Minute))
			testenv.Must(t, <-renewed)

			// Status is written for the renewal only after the stale pass has ended.
			after, err := f.verbs.WaitReady(f.ctx, f.Key("a"), nil)
			testenv.Must(t, err)
			if pod := f.pod("a"); pod == nil || pod.UID != before.Status.PodUID || pod.DeletionTimestamp != nil || paddockv1.ExpiresAt(after) == nil {
				t.Errorf("the renewed sandbox is %+v, with Pod %+v", after, pod)
			}
			f.settles(1, 1, 0)
		})
	}
}

func TestAForkThatItsServerDiesInLeavesNoChild(t *testing.T) {
	f := newFixture(t)
	f.create("a", paddock.CreateOptions{})
	var made atomic.Int32
	f.restartControllersWith(hooks{beforeCreate: func(ctx context.Context, _ *agentsv1.Sandbox) {
		if made.Add(1) > 2 {
			<-ctx.Done()
		}
	}})
	var caller errgroup.Group
	caller.Go(func() error {
		_, err := f.verbs.Fork(f.ctx, f.Key("a"), paddock.ForkOptions{Count: 4})
		return err
	})
	f.settles(3, 3, 1)
	f.restartControllersWith(hooks{})
	wantStatus(t, caller.Wait(), 409, "2 of 4 children")
	f.settles(1, 1, 0)
}

func TestDeleteEndsAVerbThatWaitsForTheNode(t *testing.T) {
	for name, tc := range map[string]struct {
		verb      func(*fixture) error
		sandboxes int
		code      int32
	}{
		"pause": {func(f *fixture) error { return f.verbs.Pause(f.ctx, f.Key("a")) }, 1, 404},
		"snapshot": {func(f *fixture) error {
			_, err := f.verbs.Snapshot(f.ctx, f.Key("a"), paddock.SnapshotOptions{})
			return err
		}, 1, 409},
		"fork": {func(f *fixture) error {
			_, err := f.verbs.Fork(f.ctx, f.Key("a"), paddock.ForkOptions{Count: 2})
			return err
		}, 3, 409},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.create("a", paddock.CreateOptions{})
			f.node.HoldCaptures.Store(true)
			var caller errgroup.Group
			caller.Go(func() error { return tc.verb(f) })
			f.settles(tc.sandboxes, tc.sandboxes, 1)
			testenv.Must(t, f.verbs.Delete(f.ctx, f.Key("a")))
			wantStatus(t, caller.Wait(), tc.code, `"a"`)
			f.settles(0, 0, 0)
		})
	}
}

// overtaken is a client whose every deletion comes just after someone else's.
type overtaken struct{ client.WithWatch }

func (c overtaken) Delete(ctx context.Context, obj client.Object, opts ...client.DeleteOption) error {
	if err := c.WithWatch.Delete(ctx, obj, opts...); err != nil {
		return err
	}
	return c.WithWatch.Delete(ctx, obj, opts...)
}

func TestADeleteThatIsOvertakenStillTakesTheClaimAndWaitsForThePod(t *testing.T) {
	f := newFixture(t)
	claim := &extv1.SandboxClaim{ObjectMeta: f.Meta("c"), Spec: extv1.SandboxClaimSpec{WarmPoolRef: extv1.SandboxWarmPoolRef{Name: "p"}}}
	testenv.Must(t, f.Client.Create(f.ctx, claim))
	f.apply("a", func(sb *agentsv1.Sandbox) {
		testenv.Must(t, controllerutil.SetControllerReference(claim, sb, f.Client.Scheme()))
	})
	testenv.Must(t, paddock.New(overtaken{f.Client}).Delete(f.ctx, f.Key("a")))
	if pod, claims := f.pod("a"), f.count(&extv1.SandboxClaimList{}); pod != nil || claims > 0 {
		t.Errorf("left are %d claims and the Pod %v", claims, pod)
	}
}

func TestNoVerbWaitsForASandboxThatAFinalizerKeeps(t *testing.T) {
	f := newFixture(t)
	f.create("a", paddock.CreateOptions{})
	testenv.Must(t, f.patch("a", `{"metadata": {"finalizers": ["example.test/keep"]}}`))
	testenv.Must(t, f.Client.Delete(f.ctx, f.sandbox("a")))
	_, resumeErr := f.verbs.Resume(f.ctx, f.Key("a"))
	_, moveErr := f.verbs.Move(f.ctx, f.Key("a"), paddock.MoveOptions{})
	for verb, err := range map[string]error{"pause": f.verbs.Pause(f.ctx, f.Key("a")), "resume": resumeErr, "move": moveErr} {
		if !apierrors.IsNotFound(err) {
			t.Errorf("%s: got %v, want NotFound", verb, err)
		}
	}
}
