package compose

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
	"paddock.dev/paddock/internal/compose/live"
	"paddock.dev/paddock/internal/compose/xrd"
)

const (
	workers        = 16
	cachedPrograms = 512
)

// instances reconciles the composites and claims of every definition, from one queue.
type instances struct {
	cache    client.Reader
	store    *live.Store
	queue    workqueue.TypedRateLimitingInterface[request]
	events   events.EventRecorder
	programs *lru.Cache

	mu     sync.RWMutex
	served map[schema.GroupKind]*served
}

type request struct {
	Kind            schema.GroupKind
	Namespace, Name string
}

// served is a kind of composite or claim that is being reconciled.
type served struct {
	*live.Kind
	def   *xrd.Definition
	claim bool
}

func setupInstances(mgr manager.Manager, composer *rest.Config) (*instances, error) {
	in := &instances{
		cache:    mgr.GetCache(),
		queue:    workqueue.NewTypedRateLimitingQueue(backoff[request]()),
		events:   mgr.GetEventRecorder("paddock-compose"),
		programs: lru.New(cachedPrograms),
		served:   map[schema.GroupKind]*served{},
	}
	var err error
	if in.store, err = live.NewStore(composer, in.changed); err != nil {
		return nil, err
	}
	users := handler.TypedEnqueueRequestsFromMapFunc(in.usersOf)
	return in, errors.Join(mgr.Add(in.store), builder.TypedControllerManagedBy[request](mgr).Named("composite").
		Watches(&xpv1.Composition{}, users).
		Watches(&xpv1.CompositionRevision{}, users).
		Watches(&xpv1.EnvironmentConfig{}, users).
		WithOptions(controller.TypedOptions[request]{
			MaxConcurrentReconciles: workers,
			NewQueue: func(string, workqueue.TypedRateLimiter[request]) workqueue.TypedRateLimitingInterface[request] {
				return in.queue
			},
		}).Complete(in))
}

// Reconcile makes one pass over a composite or a claim.
func (in *instances) Reconcile(ctx context.Context, req request) (reconcile.Result, error) {
	kind := in.lookup(req.Kind)
	if kind == nil {
		return reconcile.Result{}, nil
	}
	stored := kind.Get(req.Namespace, req.Name)
	if stored == nil {
		return reconcile.Result{}, nil
	}
	p := &pass{instances: in, kind: kind, stored: stored, obj: stored.DeepCopy()}
	var err error
	switch deleting := stored.GetDeletionTimestamp() != nil; {
	case stored.GetAnnotations()[xpv1.AnnotationPaused] == "true":
		p.set(condition(xpv1.TypeSynced, false, xpv1.ReasonReconcilePaused, "Paused by the annotation "+xpv1.AnnotationPaused))
	case kind.claim && deleting:
		err = p.releaseClaim(ctx)
	case kind.claim:
		err = p.bindClaim(ctx)
	case deleting:
		err = p.decompose(ctx)
	default:
		err = p.compose(ctx)
	}
	if err = p.report(ctx, err); errors.Is(err, errOutdated) {
		err = nil
	}
	return reconcile.Result{}, err
}

func (in *instances) lookup(kind schema.GroupKind) *served {
	in.mu.RLock()
	defer in.mu.RUnlock()
	return in.served[kind]
}

// defines reports whether a kind is a composite or a claim. Unlike lookup, it is right just after a start too.
func (in *instances) defines(ctx context.Context, kind schema.GroupKind) (bool, error) {
	var definitions xpv1.CompositeResourceDefinitionList
	if err := in.cache.List(ctx, &definitions, client.UnsafeDisableDeepCopy); err != nil {
		return false, fmt.Errorf("listing definitions: %w", err)
	}
	return slices.ContainsFunc(definitions.Items, func(d xpv1.CompositeResourceDefinition) bool {
		return kind == d.GetCompositeGroupVersionKind().GroupKind() || d.OffersClaim() && kind == d.GetClaimGroupVersionKind().GroupKind()
	}), nil
}

// serve starts to reconcile a kind, or updates its definition.
func (in *instances) serve(ctx context.Context, def *xrd.Definition, gvk schema.GroupVersionKind) (*served, error) {
	watched, err := in.store.All(ctx, gvk)
	if err != nil {
		return nil, err
	}
	kind := &served{Kind: watched, def: def, claim: gvk == def.GetClaimGroupVersionKind()}
	in.mu.Lock()
	old := in.served[gvk.GroupKind()]
	in.served[gvk.GroupKind()] = kind
	in.mu.Unlock()
	if old != nil && old.Kind != watched {
		in.store.Stop(old.Kind)
	}
	if old == nil || old.Kind != watched || old.def.Generation != def.Generation {
		for _, obj := range watched.List() {
			in.enqueue(xrd.RefTo(obj))
		}
	}
	return kind, nil
}

// retire stops reconciling one of a definition's kinds.
func (in *instances) retire(def *xrd.Definition, kind schema.GroupKind) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if old := in.served[kind]; old != nil && old.def.Name == def.Name {
		in.store.Stop(old.Kind)
		delete(in.served, kind)
	}
}

// changed enqueues whatever depends on an object.
func (in *instances) changed(obj *unstructured.Unstructured) {
	in.wake(obj)
	if obj.GetKind() == "Secret" {
		for _, user := range in.store.Naming(obj) {
			in.wake(user)
		}
	}
}

func (in *instances) wake(obj *unstructured.Unstructured) {
	in.enqueue(xrd.RefTo(obj))
	in.enqueue(xrd.ClaimRef(obj))
	if owner := metav1.GetControllerOfNoCopy(obj); owner != nil {
		in.enqueue(xrd.Ref{APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: obj.GetNamespace(), Name: owner.Name})
	}
}

func (in *instances) enqueue(ref xrd.Ref) {
	req := request{ref.GVK().GroupKind(), ref.Namespace, ref.Name}
	if kind := in.lookup(req.Kind); kind != nil {
		if !kind.Namespaced {
			req.Namespace = ""
		}
		in.queue.Add(req)
	}
}

// usersOf returns the composites that a Composition, a revision or an EnvironmentConfig may affect.
func (in *instances) usersOf(_ context.Context, obj client.Object) (requests []request) {
	var only string
	switch obj := obj.(type) {
	case *xpv1.Composition:
		only = obj.Spec.CompositeTypeRef.Kind
	case *xpv1.CompositionRevision:
		only = obj.Spec.CompositeTypeRef.Kind
	}
	in.mu.RLock()
	defer in.mu.RUnlock()
	for name, kind := range in.served {
		if !kind.claim && (only == "" || only == name.Kind) {
			for _, composite := range kind.List() {
				requests = append(requests, request{name, composite.GetNamespace(), composite.GetName()})
			}
		}
	}
	return requests
}
