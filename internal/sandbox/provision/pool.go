package provision

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	"paddock.dev/paddock/internal/kube"
)

// CreatePool creates a pool of an existing template. WaitFull waits for its members.
func CreatePool(ctx context.Context, c client.Client, key client.ObjectKey, templateName string, size int32) (*extv1.SandboxWarmPool, error) {
	if err := c.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: templateName}, &extv1.SandboxTemplate{}); err != nil {
		return nil, err
	}
	pool := &extv1.SandboxWarmPool{
		ObjectMeta: named(key),
		Spec:       extv1.SandboxWarmPoolSpec{Replicas: &size, TemplateRef: extv1.SandboxTemplateRef{Name: templateName}},
	}
	return pool, c.Create(ctx, pool)
}

// ScalePool sets the size of a pool. WaitFull waits for its members.
func ScalePool(ctx context.Context, c client.Client, key client.ObjectKey, size int32) (*extv1.SandboxWarmPool, error) {
	pool := &extv1.SandboxWarmPool{ObjectMeta: named(key)}
	return pool, c.Patch(ctx, pool, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, size)))
}

// WaitFull returns the pool once it has just as many Ready members as it should, or a NotReadyError
// as soon as something stands in the way. progress, if not nil, sees each status until then.
func WaitFull(ctx context.Context, c client.WithWatch, pool *extv1.SandboxWarmPool, progress func(*extv1.SandboxWarmPool)) (*extv1.SandboxWarmPool, error) {
	return kube.Wait(ctx, c, pool, func(pool *extv1.SandboxWarmPool) (bool, error) {
		switch ready := meta.FindStatusCondition(pool.Status.Conditions, extv1.PoolConditionReady); {
		case ready == nil || ready.ObservedGeneration != pool.Generation:
			return false, nil
		case ready.Reason == extv1.PoolReasonFull:
			return true, nil
		case ready.Reason == extv1.PoolReasonScaling:
			if progress != nil {
				progress(pool)
			}
			return false, nil
		default:
			return false, fmt.Errorf("pool %q is not full, and keeps trying: %w", pool.Name, &NotReadyError{ready.Reason, ready.Message})
		}
	})
}

// DeletePool deletes a pool. Its members follow, and the Sandboxes that were claimed from it stay.
func DeletePool(ctx context.Context, c client.Client, key client.ObjectKey) error {
	return c.Delete(ctx, &extv1.SandboxWarmPool{ObjectMeta: named(key)})
}
