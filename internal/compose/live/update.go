package live

import (
	"context"
	"fmt"
	"maps"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"paddock.dev/paddock/internal/compose/xrd"
)

// Update writes what differs between stored and changed, status aside, and returns the result.
// It fails with a conflict if stored is out of date.
func (k *Kind) Update(ctx context.Context, stored, changed *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	return k.patch(ctx, stored, withStatus(changed, stored))
}

// UpdateStatus is Update for the status alone.
func (k *Kind) UpdateStatus(ctx context.Context, stored, changed *unstructured.Unstructured) error {
	_, err := k.patch(ctx, stored, withStatus(stored, changed), "status")
	return err
}

func withStatus(obj, source *unstructured.Unstructured) *unstructured.Unstructured {
	fields := maps.Clone(obj.Object)
	if fields["status"] = source.Object["status"]; fields["status"] == nil {
		delete(fields, "status")
	}
	return &unstructured.Unstructured{Object: fields}
}

func (k *Kind) patch(ctx context.Context, stored, changed *unstructured.Unstructured, subresource ...string) (*unstructured.Unstructured, error) {
	if reflect.DeepEqual(stored.Object, changed.Object) {
		return stored, nil
	}
	patch, err := client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}).Data(changed)
	if err != nil {
		return nil, err
	}
	result, err := k.client.Namespace(stored.GetNamespace()).Patch(ctx, stored.GetName(), types.MergePatchType, patch,
		metav1.PatchOptions{FieldManager: updateManager}, subresource...)
	if err != nil {
		return nil, fmt.Errorf("updating %s: %w", xrd.RefTo(stored), err)
	}
	k.awaitEcho(result)
	return result, nil
}

// Delete deletes an object, and not a later one of its name.
func (k *Kind) Delete(ctx context.Context, obj *unstructured.Unstructured) error {
	if obj.GetDeletionTimestamp() != nil {
		return nil
	}
	err := k.client.Namespace(obj.GetNamespace()).Delete(ctx, obj.GetName(), metav1.DeleteOptions{
		Preconditions:     metav1.NewUIDPreconditions(string(obj.GetUID())),
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting %s: %w", xrd.RefTo(obj), err)
	}
	return nil
}
