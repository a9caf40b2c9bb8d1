// Package migrate rewrites the objects that an earlier release has stored. Each kind has a file with a
// pure function from its old form to its new one. Every step is safe to repeat, and to interrupt.
package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	"paddock.dev/paddock/internal/kube"
)

// Run migrates every object. It must end before the controllers start, since they read only the new
// forms. c must not read from a cache.
func Run(ctx context.Context, c client.Client) error {
	return errors.Join(
		migrateBuilds(ctx, c),
		retire(ctx, c, sandboxAnnotations, func(sb *agentsv1.Sandbox) {
			migrateSandbox(sb)
			migrateDrain(sb)
		}),
	)
}

// retire calls change on each object of its kind that has any of the annotations, and then removes those.
// Status is written first, so the annotations go only once what they said is stored.
func retire[T any, P interface {
	*T
	client.Object
}](ctx context.Context, c client.Client, annotations []string, change func(P), opts ...client.ListOption) error {
	gvk, err := c.GroupVersionKindFor(P(new(T)))
	if err != nil {
		return err
	}
	var all metav1.PartialObjectMetadataList // At most starts there is nothing to do, and this finds out cheaply.
	all.SetGroupVersionKind(gvk.GroupVersion().WithKind(gvk.Kind + "List"))
	if err := c.List(ctx, &all, opts...); err != nil {
		return fmt.Errorf("listing %s objects to migrate: %w", gvk.Kind, err)
	}
	for _, item := range all.Items {
		if !slices.ContainsFunc(annotations, func(key string) bool { return metav1.HasAnnotation(item.ObjectMeta, key) }) {
			continue
		}
		err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			old := P(new(T))
			if err := c.Get(ctx, client.ObjectKeyFromObject(&item), old); err != nil {
				return err
			}
			next := old.DeepCopyObject().(P)
			change(next)
			if !equality.Semantic.DeepEqual(old, next) {
				// The API server takes only the status from this patch, and all but the status from the next.
				reply := next.DeepCopyObject().(P)
				if err := c.Status().Patch(ctx, reply, kube.LockedPatch(old)); client.IgnoreNotFound(err) != nil {
					return err // NotFound is the answer for a kind that has no status.
				}
				old.SetResourceVersion(reply.GetResourceVersion())
				next.SetResourceVersion(reply.GetResourceVersion())
			}
			for _, key := range annotations {
				delete(next.GetAnnotations(), key)
			}
			return c.Patch(ctx, next, kube.LockedPatch(old))
		})
		if err := skipRefused(ctx, gvk.Kind, &item, err); err != nil {
			return err
		}
	}
	return nil
}

// skipRefused logs an object that the API server will not accept in its new form, and leaves it for the
// next start. Tenants write these objects, and must not be able to keep the server from starting.
func skipRefused(ctx context.Context, kind string, obj client.Object, err error) error {
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) || apierrors.IsRequestEntityTooLargeError(err) {
		log.FromContext(ctx).Error(err, "Cannot migrate an object", "kind", kind, "object", client.ObjectKeyFromObject(obj))
	} else if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("migrating %s %s: %w", kind, client.ObjectKeyFromObject(obj), err)
	}
	return nil
}
