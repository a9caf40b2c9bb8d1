// Package reach is the one way that the server gets into a sandbox. It checks no caller.
//
// A call to a Sandbox that is starting, resuming or between Pods waits for it, and so does one that
// wakes a Sandbox. Any other that cannot be carried out fails with one of this package's errors
// or the client's, which errors.Is finds.
package reach

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/nodeapi"
)

// recheck is for the changes that no event tells of, as when a node adopts its sandboxes.
const recheck = time.Second

var (
	// ErrNotFound means that the Sandbox does not exist, or is being deleted.
	ErrNotFound = errors.New("it does not exist")
	// ErrRefused means that nothing in the sandbox listens on the port.
	ErrRefused = nodeapi.ErrRefused
)

// Ref names a Sandbox. With a UID, another of the same name does not count.
type Ref struct {
	Namespace, Name string
	UID             types.UID
}

// RefTo returns the Ref of this very Sandbox.
func RefTo(sb *agentsv1.Sandbox) Ref { return Ref{sb.Namespace, sb.Name, sb.UID} }

func (r Ref) key() client.ObjectKey { return client.ObjectKey{Namespace: r.Namespace, Name: r.Name} }

// Client reaches sandboxes through their nodes, and is a Transport for the Go client. It is safe for concurrent use.
type Client struct {
	cache, live client.Reader
	writer      client.Writer
	nodes       *nodeapi.Dialer
	changes     changes
	links       links
}

// New returns a Client that works once mgr has started.
func New(ctx context.Context, mgr manager.Manager, nodes *nodeapi.Dialer) (*Client, error) {
	c := &Client{cache: mgr.GetCache(), live: mgr.GetAPIReader(), writer: mgr.GetClient(), nodes: nodes}
	for _, kind := range []client.Object{&agentsv1.Sandbox{}, &corev1.Pod{}} {
		informer, err := mgr.GetCache().GetInformer(ctx, kind)
		if err != nil {
			return nil, fmt.Errorf("watching sandboxes: %w", err)
		}
		if _, err := informer.AddEventHandler(kube.Events[client.Object]{
			Added:   func(obj client.Object, _ bool) { c.changed(obj) },
			Changed: func(_, obj client.Object) { c.changed(obj) },
			Gone:    c.deleted,
		}); err != nil {
			return nil, fmt.Errorf("watching sandboxes: %w", err)
		}
	}
	_, err := mgr.GetCache().GetInformer(ctx, &corev1.Node{}) // Or the first call would wait for it.
	return c, err
}

func (c *Client) changed(obj client.Object) {
	key := client.ObjectKeyFromObject(obj)
	if pod, ok := obj.(*corev1.Pod); ok {
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
			key.Name = owner.Name
		}
	}
	// A node holds a move back while connections to the sandbox are open, so that it drops no call.
	if sb, ok := obj.(*agentsv1.Sandbox); ok && paddockv1.MovingTo(sb) != "" {
		c.links.drop(sb.Status.PodUID)
	}
	c.changes.announce(key)
}

func (c *Client) deleted(obj client.Object) {
	c.links.drop(obj.GetUID())
	c.changed(obj)
}

// Pod returns the Pod that a Sandbox runs in. It is the cache's own, and must not be changed.
func (c *Client) Pod(ctx context.Context, ref Ref) (*corev1.Pod, error) {
	return attempt(ctx, c, ref, func(pod *corev1.Pod) (*corev1.Pod, error) { return pod, nil })
}

// attempt calls try with the Sandbox's Pod, and again after each change while it is too early.
func attempt[T any](ctx context.Context, c *Client, ref Ref, try func(*corev1.Pod) (T, error)) (result T, err error) {
	changed, cancel := c.changes.subscribe(ref.key())
	defer cancel()
	for deadline := time.Now().Add(paddock.WaitLimit); ; {
		var seen observed
		if seen, err = c.observe(ctx, ref); err != nil {
			break
		}
		if err = seen.verdict(); err == nil {
			if result, err = try(seen.pod); err == nil {
				return result, nil
			}
			err = seen.explain(err)
		}
		if errors.Is(err, paddock.ErrPaused) && paddockv1.WakesOnTraffic(seen.sandbox) {
			err = cmp.Or(paddock.Wake(ctx, c.writer, seen.sandbox), errEarly)
		}
		if !errors.Is(err, errEarly) {
			break
		}
		if time.Now().After(deadline) {
			err = fmt.Errorf("%w after %s", paddock.ErrNotReady, paddock.WaitLimit)
			break
		}
		select {
		case <-changed:
		case <-time.After(recheck):
		case <-ctx.Done():
			return result, fmt.Errorf("waiting for sandbox %q: %w", ref.Name, context.Cause(ctx))
		}
	}
	return result, fmt.Errorf("cannot reach sandbox %q: %w", ref.Name, err)
}

// observe reads from the cache. That may trail a verb that has just returned, so a reason to
// fail is confirmed with the API server.
func (c *Client) observe(ctx context.Context, ref Ref) (seen observed, err error) {
	for _, sandboxes := range []client.Reader{c.cache, c.live} {
		seen = observed{uid: ref.UID}
		if seen.sandbox, err = kube.Find[agentsv1.Sandbox](ctx, sandboxes, ref.Namespace, ref.Name, client.UnsafeDisableDeepCopy); err != nil {
			return seen, err
		}
		if seen.sandbox != nil {
			if seen.pod, err = kube.Find[corev1.Pod](ctx, c.cache, ref.Namespace, seen.sandbox.PodName(), client.UnsafeDisableDeepCopy); err != nil {
				return seen, err
			}
		}
		if verdict := seen.verdict(); verdict == nil || errors.Is(verdict, errEarly) {
			break
		}
	}
	return seen, nil
}

// errEarly means that waiting is likely to help. It never leaves the package.
var errEarly = errors.New("the sandbox is on its way")

// observed is what is known of a Sandbox. Either object is nil if it does not exist.
type observed struct {
	uid     types.UID // The one that the caller asked for, if any.
	sandbox *agentsv1.Sandbox
	pod     *corev1.Pod
}

// verdict is nil if the Pod is worth dialling.
func (o observed) verdict() error {
	if sb := o.sandbox; sb == nil || sb.DeletionTimestamp != nil || o.uid != "" && o.uid != sb.UID {
		return ErrNotFound
	}
	if ok, err := paddock.Reachable(o.sandbox, o.pod); !ok {
		return cmp.Or(err, errEarly)
	}
	return nil
}

// explain says what a failure to dial the Pod means.
func (o observed) explain(err error) error {
	ready := slices.ContainsFunc(o.pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	if errors.Is(err, nodeapi.ErrNotRunning) || errors.Is(err, ErrRefused) && !ready {
		return observed{sandbox: o.sandbox}.verdict()
	}
	return err
}

// changes wakes the calls that wait for a Sandbox. It knows only of those that have a call.
type changes struct {
	mu      sync.Mutex
	waiting map[client.ObjectKey]sets.Set[chan struct{}]
}

// subscribe returns a channel that has a value once the Sandbox has changed since the last one was
// received. Call it before reading the cache, so that no change is missed.
func (c *changes) subscribe(key client.ObjectKey) (changed <-chan struct{}, cancel func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting == nil {
		c.waiting = map[client.ObjectKey]sets.Set[chan struct{}]{}
	}
	if c.waiting[key] == nil {
		c.waiting[key] = sets.New[chan struct{}]()
	}
	own := make(chan struct{}, 1)
	c.waiting[key].Insert(own)
	return own, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.waiting[key].Delete(own).Len() == 0 {
			delete(c.waiting, key)
		}
	}
}

func (c *changes) announce(key client.ObjectKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for changed := range c.waiting[key] {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
}
