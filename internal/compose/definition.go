package compose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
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
	"paddock.dev/paddock/internal/kube"
)

// How soon to requeue a definition that waits for the API server, or for its instances to be deleted.
const (
	startupInterval = 100 * time.Millisecond
	removalInterval = 500 * time.Millisecond
)

func crdMetadata() *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{APIVersion: extv1.SchemeGroupVersion.String(), Kind: "CustomResourceDefinition"}
}

// definitions serves the kinds of each CompositeResourceDefinition for as long as it exists.
type definitions struct {
	client    client.Client
	definer   client.Client
	instances *instances
}

// offering is a kind that a definition defines: its composite or its claim.
type offering struct {
	crd                   *extv1.CustomResourceDefinition
	gvk                   schema.GroupVersionKind
	finalizer             string
	watching, terminating metav1.Condition
	status                *xpv1.TypeReference
}

func setupDefinitions(mgr manager.Manager, definer client.Client, in *instances) error {
	return builder.ControllerManagedBy(mgr).For(&xpv1.CompositeResourceDefinition{}).Owns(crdMetadata()).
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
		// Its schema became invalid after it was served. Deletion does not need the schema.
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
	// Grant permissions only on CRDs that the definition is known to own.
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
	existing := crdMetadata()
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
	return client.IgnoreNotFound(r.client.Patch(ctx, d, kube.LockedPatch(before)))
}

// withdraw deletes the claims, their CRD, the composites and their CRD, waiting for each step.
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
// until then, so that an instance that is created late loses its finalizer too.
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

// roles returns the ClusterRoles that give the composer a definition's kinds, and the users of a
// namespace those that are namespaced. They have no owner, since the garbage collector could
// take them while instances still need finalizing.
func roles(def *xrd.Definition, offerings []offering) []*rbacv1.ClusterRole {
	var all, namespaced []string
	for _, o := range offerings {
		plural := o.crd.Spec.Names.Plural
		all = append(all, plural, plural+"/status", plural+"/finalizers")
		if o.crd.Spec.Scope == extv1.NamespaceScoped {
			namespaced = append(namespaced, plural)
		}
	}
	role := func(name, aggregate string, resources []string, verbs ...string) *rbacv1.ClusterRole {
		role := &rbacv1.ClusterRole{
			APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole",
			Name:   "paddock:composite:" + def.Name + ":" + name,
			Labels: map[string]string{aggregate + "/aggregate-to-" + name: "true"},
		}
		if len(resources) > 0 {
			role.Rules = []rbacv1.PolicyRule{{APIGroups: []string{def.Spec.Group}, Resources: resources, Verbs: verbs}}
		}
		return role
	}
	return []*rbacv1.ClusterRole{
		role("composer", "paddock.dev", all, "get", "list", "watch", "create", "update", "patch", "delete"),
		role("edit", rbacv1.GroupName, namespaced, "create", "update", "patch", "delete", "deletecollection"),
		role("view", rbacv1.GroupName, namespaced, "get", "list", "watch"),
	}
}

func (r *definitions) grant(ctx context.Context, def *xrd.Definition, offerings []offering) error {
	for _, role := range roles(def, offerings) {
		if _, err := r.apply(ctx, role); err != nil {
			return fmt.Errorf("applying the ClusterRole %s: %w", role.Name, err)
		}
	}
	return nil
}

func (r *definitions) revoke(ctx context.Context, def *xrd.Definition) (err error) {
	for _, role := range roles(def, nil) {
		err = errors.Join(err, client.IgnoreNotFound(r.definer.Delete(ctx, role)))
	}
	return err
}
