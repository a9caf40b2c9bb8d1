package e2b

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	"paddock.dev/paddock/internal/controller/template"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/server/e2b/base"
)

// A volume's clerk is a short-lived Sandbox that mounts it, and serves calls for its content.
const (
	clerkLabel = "paddock.dev/e2b-clerk"
	clerkMount = "/volume"
	clerkLease = time.Minute
)

func clerkOf(claim *corev1.PersistentVolumeClaim) client.ObjectKey {
	return client.ObjectKey{Namespace: claim.Namespace, Name: claim.Name + "-clerk"}
}

// summonClerk returns a volume's clerk with at least half its lease left, and starts it if need be.
func (s *Server) summonClerk(ctx context.Context, claim *corev1.PersistentVolumeClaim) (*agentsv1.Sandbox, error) {
	key, until := clerkOf(claim), agentsv1.DeleteAt(time.Now().Add(clerkLease))
	clerk, err := kube.Find[agentsv1.Sandbox](ctx, s.cached, key.Namespace, key.Name)
	if err != nil {
		return nil, err
	}
	if clerk != nil {
		if end := clerk.Spec.ShutdownTime; end == nil || time.Until(end.Time) < clerkLease/2 {
			err = s.edit(ctx, clerk, func() { clerk.Spec.Lifecycle = until })
		}
		if !apierrors.IsNotFound(err) {
			return clerk, err
		}
	}
	t, err := base.Ensure(ctx, s.cached, claim.Namespace)
	if err != nil {
		return nil, err
	}
	if err := template.EnsurePolicy(ctx, s.cached, t); err != nil {
		return nil, err
	}
	clerk = template.NewSandbox(t)
	clerk.Name, clerk.Labels[clerkLabel], clerk.Spec.Lifecycle = key.Name, "true", until
	addMount(clerk, volumeMount{claim.Annotations[volumeAnnotation], clerkMount})
	if clerk, err = s.verbs.Start(ctx, clerk, nil); apierrors.IsAlreadyExists(err) {
		return s.verbs.WaitReady(ctx, key, nil)
	}
	return clerk, err
}

// detainClerk renews the lease until ctx ends. If it cannot, the call that needs the clerk fails.
func (s *Server) detainClerk(ctx context.Context, claim *corev1.PersistentVolumeClaim) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(clerkLease / 4):
			_, _ = s.summonClerk(ctx, claim)
		}
	}
}

func (s *Server) dismissClerk(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	return client.IgnoreNotFound(s.verbs.Delete(ctx, clerkOf(claim)))
}
