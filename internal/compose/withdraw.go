package compose

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
	"paddock.dev/paddock/internal/compose/xrd"
	"paddock.dev/paddock/internal/kube"
)

// withdraw removes the claims, their CRD, the composites and theirs, each once the last has gone.
func (r *definitions) withdraw(ctx context.Context, d *xpv1.CompositeResourceDefinition, def *xrd.Definition, status *xpv1.CompositeResourceDefinitionStatus) (reconcile.Result, error) {
	all, before := offerings(def, &status.Controllers), d.DeepCopy()
	var steps []func() error
	for _, o := range all {
		meta.SetStatusCondition(&status.Conditions, o.terminating)
		controllerutil.RemoveFinalizer(d, o.finalizer)
		step, err := r.removal(ctx, def, o)
		if err != nil {
			return reconcile.Result{}, err
		}
		if step != nil {
			steps = append(steps, step)
		}
	}
	if len(steps) > 0 {
		return reconcile.Result{RequeueAfter: removalInterval}, steps[len(steps)-1]()
	}
	if err := r.revoke(ctx, def); err != nil {
		return reconcile.Result{}, err
	}
	*status = d.Status
	return reconcile.Result{}, r.saveFinalizers(ctx, before, d)
}

// removal returns the next step in removing a kind, or nil if it is gone. The kind is reconciled
// to the last, so that an instance that is made late loses its finalizer too.
func (r *definitions) removal(ctx context.Context, def *xrd.Definition, o offering) (func() error, error) {
	crd, err := r.find(ctx, o.crd)
	if err != nil {
		return nil, err
	}
	if crd == nil || !metav1.IsControlledBy(crd, def) {
		r.instances.retire(def, o.gvk.GroupKind())
		return nil, nil
	}
	var left []*unstructured.Unstructured
	var kind *served
	if *o.status != (xpv1.TypeReference{}) {
		if kind, err = r.instances.serve(ctx, def, schema.FromAPIVersionAndKind(o.status.APIVersion, o.status.Kind)); err != nil {
			return nil, err
		}
		left = kind.List()
	}
	return func() (err error) {
		if len(left) == 0 {
			return kube.IgnoreOutdated(r.definer.Delete(ctx, crd, client.Preconditions{UID: new(crd.GetUID())}))
		}
		for _, obj := range left {
			err = errors.Join(err, kind.Delete(ctx, obj))
		}
		return err
	}, nil
}
