package compose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
	"paddock.dev/paddock/internal/compose/live"
	"paddock.dev/paddock/internal/compose/xrd"
)

// How soon to look again at a definition that waits for the API server, or for its instances to go.
const (
	startupInterval = 100 * time.Millisecond
	removalInterval = 500 * time.Millisecond
)

var crdKind = extv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")

// definitions serves the kinds of each CompositeResourceDefinition for as long as it exists.
type definitions struct {
	client    client.Client
	definer   client.Client
	instances *instances
}

// offering is a definition's composite or its claim.
type offering struct {
	crd                   *extv1.CustomResourceDefinition
	gvk                   schema.GroupVersionKind
	finalizer             string
	watching, terminating metav1.Condition
	status                *xpv1.TypeReference
}

func setupDefinitions(mgr manager.Manager, definer client.Client, in *instances) error {
	crd := &metav1.PartialObjectMetadata{}
	crd.SetGroupVersionKind(crdKind)
	return builder.ControllerManagedBy(mgr).For(&xpv1.CompositeResourceDefinition{}).Owns(crd).
		WithOptions(controller.Options{RateLimiter: backoff[reconcile.Request]()}).
		Complete(reconcile.AsReconciler(mgr.GetClient(), &definitions{mgr.GetClient(), definer, in}))
}

func offerings(def *xrd.Definition, status *xpv1.CompositeResourceDefinitionControllerStatus) []offering {
	all := []offering{{
		def.Composite, def.GetCompositeGroupVersionKind(), xpv1.FinalizerDefined,
		xpv1.WatchingComposite(), xpv1.TerminatingComposite(), &status.CompositeResourceTypeRef,
	}}
	if def.Claim == nil {
		return all
	}
	return append(all, offering{
		def.Claim, def.GetClaimGroupVersionKind(), xpv1.FinalizerOffered,
		xpv1.WatchingClaim(), xpv1.TerminatingClaim(), &status.CompositeResourceClaimTypeRef,
	})
}

// Reconcile starts or stops serving a definition's kinds.
func (r *definitions) Reconcile(ctx context.Context, d *xpv1.CompositeResourceDefinition) (result reconcile.Result, err error) {
	status := d.Status.DeepCopy()
	def, err := xrd.New(d.DeepCopy())
	if err != nil && d.DeletionTimestamp != nil {
		// Its schema was spoiled after it was served, and is not needed to stop serving it.
		bare := d.DeepCopy()
		for i := range bare.Spec.Versions {
			bare.Spec.Versions[i].Schema = nil
		}
		def, err = xrd.New(bare)
	}
	switch {
	case err != nil:
		meta.SetStatusCondition(&status.Conditions, failed(xpv1.TypeEstablished, err))
	case d.DeletionTimestamp != nil:
		result, err = r.withdraw(ctx, d, def, status)
	default:
		result, err = r.offer(ctx, d, def, status)
	}
	if !reflect.DeepEqual(*status, d.Status) {
		before := d.DeepCopy()
		d.Status = *status
		err = errors.Join(err, client.IgnoreNotFound(r.client.Status().Patch(ctx, d, client.MergeFrom(before))))
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return result, nil
}

func (r *definitions) offer(ctx context.Context, d *xpv1.CompositeResourceDefinition, def *xrd.Definition, status *xpv1.CompositeResourceDefinitionStatus) (reconcile.Result, error) {
	all, before := offerings(def, &status.Controllers), d.DeepCopy()
	for _, o := range all {
		controllerutil.AddFinalizer(d, o.finalizer)
	}
	if err := r.saveFinalizers(ctx, before, d); err != nil {
		return reconcile.Result{}, err
	}
	// Rights are given only over CRDs that have proved to be the definition's own.
	var own []offering
	errs := make([]error, len(all))
	for i, o := range all {
		if errs[i] = r.establish(ctx, def, o.crd); errs[i] == nil || *o.status != (xpv1.TypeReference{}) && !errors.Is(errs[i], live.ErrNotOurs) {
			own = append(own, o)
		}
	}
	grantErr := r.grant(ctx, def, own)
	for i, o := range all {
		err := cmp.Or(errs[i], grantErr)
		if err == nil {
			_, err = r.instances.serve(ctx, def, o.gvk)
		}
		if err != nil {
			meta.SetStatusCondition(&status.Conditions, failed(o.watching.Type, err))
			return retry(err, d)
		}
		meta.SetStatusCondition(&status.Conditions, o.watching)
		*o.status = xpv1.TypeReferenceTo(o.gvk)
	}
	return reconcile.Result{}, nil
}

// retry is quick while a new definition waits for discovery and role aggregation, which cannot be watched.
func retry(err error, d *xpv1.CompositeResourceDefinition) (reconcile.Result, error) {
	if (errors.Is(err, live.ErrNotServed) || errors.Is(err, live.ErrNotGranted)) && time.Since(d.CreationTimestamp.Time) < 10*time.Second {
		return reconcile.Result{RequeueAfter: startupInterval}, nil
	}
	return reconcile.Result{}, err
}

func (r *definitions) establish(ctx context.Context, def *xrd.Definition, crd *extv1.CustomResourceDefinition) error {
	switch existing, err := r.find(ctx, crd); {
	case err != nil:
		return err
	case existing != nil && !metav1.IsControlledBy(existing, def):
		return fmt.Errorf("the CRD %s %w", crd.Name, live.ErrNotOurs)
	}
	applied, err := r.apply(ctx, crd)
	if err != nil {
		return fmt.Errorf("applying the CRD %s: %w", crd.Name, err)
	}
	if names := meta.FindStatusCondition(xrd.Conditions(applied), string(extv1.NamesAccepted)); names == nil {
		return fmt.Errorf("%w %s yet", live.ErrNotServed, crd.Name)
	} else if names.Status != metav1.ConditionTrue {
		return fmt.Errorf("the CRD %s: %s", crd.Name, names.Message)
	}
	return nil
}

func (r *definitions) find(ctx context.Context, crd *extv1.CustomResourceDefinition) (*metav1.PartialObjectMetadata, error) {
	existing := &metav1.PartialObjectMetadata{}
	existing.SetGroupVersionKind(crdKind)
	if err := r.definer.Get(ctx, client.ObjectKeyFromObject(crd), existing); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return existing, nil
}

func (r *definitions) apply(ctx context.Context, typed runtime.Object) (*unstructured.Unstructured, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		return nil, err
	}
	delete(fields, "status")
	obj := &unstructured.Unstructured{Object: fields}
	return obj, r.definer.Apply(ctx, client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner("paddock"), client.ForceOwnership)
}

func (r *definitions) saveFinalizers(ctx context.Context, before, d *xpv1.CompositeResourceDefinition) error {
	if slices.Equal(before.Finalizers, d.Finalizers) {
		return nil
	}
	return client.IgnoreNotFound(r.client.Patch(ctx, d, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})))
}
