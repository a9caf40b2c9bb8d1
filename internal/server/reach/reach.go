// Package reach is the one way that the server gets into a sandbox. It checks no caller.
//
// A call to a Sandbox that is starting, resuming or between Pods waits for it, and so does one that
// wakes a Sandbox. Any other that cannot be carried out fails with one of this package's errors,
// which errors.Is finds.
package reach

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/nodeapi"
)

const (
	// waitLimit is how long a call waits for a Sandbox that is on its way.
	waitLimit = time.Minute
	// recheck is for the changes that no event tells of, as when a node adopts its sandboxes.
	recheck = time.Second
)

var (
	// ErrNotFound means that the Sandbox does not exist, or is being deleted.
	ErrNotFound = errors.New("it does not exist")
	// ErrPaused means that the Sandbox is paused or suspended.
	ErrPaused = errors.New("it is paused or suspended")
	// ErrFinished means that the Sandbox has expired, or that its Pod has ended.
	ErrFinished = errors.New("it has finished")
	// ErrNotReady means that the Sandbox is stalled, or did not start in time.
	ErrNotReady = errors.New("it is not ready")
	// ErrNoAgent means that the Pod is on an ordinary kubelet.
	ErrNoAgent = errors.New("its Pod is on an ordinary kubelet, which gives it no agent")
	// ErrRefused means that nothing in the sandbox listens on the port.
	ErrRefused = nodeapi.ErrRefused
)

// Ref names a Sandbox. With a UID, a namesake does not count.
type Ref struct {
	Namespace, Name string
	UID             types.UID
}

// RefTo returns the Ref of this very Sandbox.
func RefTo(sb *agentsv1.Sandbox) Ref { return Ref{sb.Namespace, sb.Name, sb.UID} }

func (r Ref) key() client.ObjectKey { return client.ObjectKey{Namespace: r.Namespace, Name: r.Name} }

// Client reaches sandboxes. It is safe for concurrent use.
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
	subscription := c.changes.subscribe(ref.key())
	defer subscription.cancel()
	for deadline := time.Now().Add(waitLimit); ; {
		changed := subscription.next()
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
		if errors.Is(err, ErrPaused) && paddockv1.WakesOnTraffic(seen.sandbox) {
			err = cmp.Or(paddock.Wake(ctx, c.writer, seen.sandbox), errEarly)
		}
		if !errors.Is(err, errEarly) {
			break
		}
		if time.Now().After(deadline) {
			err = fmt.Errorf("%w after %s", ErrNotReady, waitLimit)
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

// observe reads from the cache. That may trail a verb that has just returned, so the API server
// has the last word on bad news.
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
