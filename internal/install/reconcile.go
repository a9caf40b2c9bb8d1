package install

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

// How often to check what is not watched: others' objects, and the age of certificates.
const (
	heldInterval = 2 * time.Second
	idleInterval = time.Minute
)

// reconciler keeps the Installation's children and its status.
type reconciler struct {
	release Release
	kinds   []schema.GroupVersionKind
	cache   client.Reader
	live    client.Client

	// written holds the version that each child had when it was last applied. Any other may be drift.
	written map[string]string
}

// Reconcile implements reconcile.Reconciler.
func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	inst, err := kube.Find[paddockv1.Installation](ctx, r.live, "", req.Name)
	if inst == nil {
		return reconcile.Result{}, err
	}
	if inst.DeletionTimestamp == nil {
		if err := r.changeFinalizer(ctx, inst, controllerutil.AddFinalizer); err != nil {
			return reconcile.Result{}, err
		}
	}
	var p plan
	w, failure := r.observe(ctx, inst)
	if failure == nil {
		p = decide(inst, w.facts)
		failure = r.act(ctx, inst, p.do, w)
	}
	if failure != nil {
		p = decideFailure(inst, w.facts, failure)
	}
	if err := errors.Join(failure, r.report(ctx, inst, p.status.InstallationStatus)); err != nil {
		return reconcile.Result{}, err
	}
	switch p.do {
	case release:
		return reconcile.Result{}, r.changeFinalizer(ctx, inst, controllerutil.RemoveFinalizer)
	case hold, remove:
		return reconcile.Result{RequeueAfter: heldInterval}, nil
	default:
		return reconcile.Result{RequeueAfter: idleInterval}, nil
	}
}

func (r *reconciler) act(ctx context.Context, inst *paddockv1.Installation, do action, w *observed) error {
	if do == remove {
		return r.removeNext(ctx, inst, w)
	}
	if do != apply && do != applyAndPrune {
		return nil
	}
	unwanted := maps.Clone(w.children)
	for _, wanted := range w.wanted {
		name, child := describe(wanted), w.children[describe(wanted)]
		delete(unwanted, name)
		if child != nil && child.ResourceVersion == r.written[name] && child.Annotations[digestAnnotation] == wanted.GetAnnotations()[digestAnnotation] {
			continue
		}
		if err := applyObject(ctx, r.live, wanted, operatorName); err != nil {
			return err
		}
		r.written[name] = wanted.GetResourceVersion()
	}
	for _, child := range unwanted {
		if do == applyAndPrune && metav1.IsControlledBy(child, inst) {
			if err := deleteObject(ctx, r.live, child); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reconciler) report(ctx context.Context, inst *paddockv1.Installation, status paddockv1.InstallationStatus) error {
	if equality.Semantic.DeepEqual(inst.Status, status) {
		return nil
	}
	inst.Status = status
	return r.live.Status().Update(ctx, inst)
}

func (r *reconciler) changeFinalizer(ctx context.Context, inst *paddockv1.Installation, change func(client.Object, string) bool) error {
	patch := kube.LockedPatch(inst.DeepCopy())
	if !change(inst, finalizer) {
		return nil
	}
	return r.live.Patch(ctx, inst, patch)
}

// applyObject applies on the server side, so what others have added stays and no copy is kept.
func applyObject(ctx context.Context, c client.Client, obj *unstructured.Unstructured, owner string) error {
	if err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner(owner), client.ForceOwnership); err != nil {
		return fmt.Errorf("applying %s: %w", describe(obj), err)
	}
	return nil
}

// deleteObject has a UID precondition if the object was read, since a later one of its name may not be ours.
func deleteObject(ctx context.Context, c client.Client, obj client.Object) error {
	name := describe(obj)
	var same client.Preconditions
	if uid := obj.GetUID(); uid != "" {
		same.UID = &uid
	}
	if err := c.Delete(ctx, obj, same); kube.IgnoreOutdated(err) != nil {
		return fmt.Errorf("deleting %s: %w", name, err)
	}
	return nil
}
