package traffic

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// publicRecheck is how long a request without a token outlasts its namespace's permission.
const publicRecheck = time.Second

// AllowsPublic reports whether a namespace's sandboxes may have public ports. In doubt, they may not.
func (h *Handler) AllowsPublic(ctx context.Context, namespace string) bool {
	var ns corev1.Namespace
	err := h.cache.Get(ctx, client.ObjectKey{Name: namespace}, &ns, client.UnsafeDisableDeepCopy)
	return err == nil && ns.Labels[paddockv1.PublicPortsLabel] == "true"
}

// whilePublic returns a context that ends once a namespace allows no public ports, so that streams
// and WebSockets close too.
func (h *Handler) whilePublic(ctx context.Context, namespace string) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		_ = wait.PollUntilContextCancel(ctx, publicRecheck, false, func(ctx context.Context) (bool, error) { // Its error is the context's.
			return !h.AllowsPublic(ctx, namespace), nil
		})
	}()
	return ctx, cancel
}
