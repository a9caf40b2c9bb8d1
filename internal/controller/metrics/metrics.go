// Package metrics measures sandboxes for Prometheus, from the server's caches alone.
//
// Every verb stores its intent in an object and gets its outcome there. So one watch times them
// all, whether the command line, an SDK or kubectl asked, and no verb does any work for it.
package metrics

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

// Setup has mgr measure while it leads, so that a sum over replicas counts everything once.
func Setup(mgr manager.Manager, registry prometheus.Registerer) error {
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		c := mgr.GetCache()
		w := newWatcher(time.Now, func(sb *agentsv1.Sandbox) *corev1.Pod {
			var pod corev1.Pod
			if c.Get(ctx, client.ObjectKey{Namespace: sb.Namespace, Name: sb.PodName()}, &pod, client.UnsafeDisableDeepCopy) != nil {
				return nil
			}
			return &pod
		})
		err := errors.Join(
			follow(ctx, c, &corev1.Pod{}, func(_, _ *corev1.Pod) {}, w.podGone),
			follow(ctx, c, &agentsv1.Sandbox{}, w.sandboxChanged, w.sandboxGone),
			follow(ctx, c, &paddockv1.SandboxSnapshot{}, w.snapshotChanged, w.snapshotGone),
			follow(ctx, c, &extv1.SandboxClaim{}, w.claimChanged, w.claimGone),
			registry.Register(w.durations), registry.Register(w.failures), registry.Register(census(ctx, c)),
		)
		if ctx.Err() == nil { // Otherwise it only says that the server is stopping.
			return err
		}
		return nil
	}))
}

// follow tells of what happens to objects from now on. For a new one, before is nil.
func follow[T client.Object](ctx context.Context, c cache.Cache, kind T, changed func(before, after T), gone func(T)) error {
	informer, err := c.GetInformer(ctx, kind)
	if err != nil {
		return err
	}
	var none T
	_, err = informer.AddEventHandler(kube.Events[T]{
		Added: func(object T, late bool) {
			if !late {
				changed(none, object)
			}
		},
		Changed: changed,
		Gone:    gone,
	})
	return err
}
