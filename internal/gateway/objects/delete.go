package objects

import (
	"context"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"paddock.dev/paddock/internal/gateway/cluster"
)

// Delete deletes objects and what they own, in the reverse of Apply's order. An object that is
// gone is no failure. Nor is one whose kind the cluster does not serve: those are returned.
func Delete(ctx context.Context, c *cluster.Client, all []Object) (unserved []Object, err error) {
	for _, obj := range slices.Backward(order(all)) {
		resource, err := c.Resolve(ctx, obj.GroupVersionKind())
		if meta.IsNoMatchError(err) {
			unserved = append(unserved, obj)
			continue
		}
		if err == nil {
			// Without a policy, a Job leaves its Pods behind.
			options := &metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
			err = request(c, http.MethodDelete, resource, obj).Name(obj.GetName()).Body(options).Do(ctx).Error()
		}
		if client.IgnoreNotFound(err) != nil {
			return nil, about(obj, err)
		}
	}
	return unserved, nil
}
