package pool

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apiserver/pkg/storage/names"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/template"
)

const (
	workers = 4

	// templateField indexes pools by the name of their template.
	templateField = "pool.template"

	// progressInterval spaces the status writes of a pool that is scaling.
	progressInterval = 250 * time.Millisecond
)

// Setup adds the SandboxWarmPool controller to mgr, and the index that OwnedBy reads.
func Setup(mgr manager.Manager) error {
	err := errors.Join(
		kube.Index(mgr, &agentsv1.Sandbox{}, controllerField, controllerUID),
		kube.Index(mgr, &extv1.SandboxWarmPool{}, templateField, func(p *extv1.SandboxWarmPool) string { return p.Spec.TemplateRef.Name }),
	)
	if err != nil {
		return err
	}
	poolsOf := func(ctx context.Context, t client.Object) []reconcile.Request {
		return kube.Requests(ctx, mgr.GetCache(), &extv1.SandboxWarmPoolList{}, t.GetNamespace(), templateField, t.GetName())
	}
	r := &reconciler{client: mgr.GetClient(), live: mgr.GetAPIReader(), now: time.Now}
	return builder.ControllerManagedBy(mgr).
		For(&extv1.SandboxWarmPool{}).
		Owns(&agentsv1.Sandbox{}).
		Watches(&extv1.SandboxTemplate{}, handler.EnqueueRequestsFromMapFunc(poolsOf)).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers, RateLimiter: RetryLimiter()}).
		Complete(r)
}

// RetryLimiter paces the retries of a pool or a claim. No event says that a quota has room again,
// so they never grow far apart.
func RetryLimiter() workqueue.TypedRateLimiter[reconcile.Request] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](10*time.Millisecond, 30*time.Second)
}

type reconciler struct {
	// client reads from the cache, but never from before its own writes: see kubemanager.New.
	client client.Client
	live   client.Reader
	now    func() time.Time

	// memories maps a pool's key to its *memory, which only the worker that has that key touches.
	memories sync.Map
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	pool := &extv1.SandboxWarmPool{}
	if err := r.client.Get(ctx, req.NamespacedName, pool); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	} else if apierrors.IsNotFound(err) || !pool.DeletionTimestamp.IsZero() {
		r.memories.Delete(req.NamespacedName)
		return reconcile.Result{}, nil
	}

	m := r.memoryOf(pool)
	v, err := r.observe(ctx, pool, m)
	if err != nil {
		return reconcile.Result{}, err
	}
	// Claims come first, unless someone has just edited the pool and waits to see it happen.
	if wait := m.yield(len(v.members), v.now); wait > 0 && pool.Status.ObservedGeneration == pool.Generation {
		return reconcile.Result{RequeueAfter: wait}, nil
	}

	p := decide(v)
	removeErr := r.remove(ctx, v, p, m)
	createErr := r.create(ctx, v, p, m)
	reportIn, reportErr := r.report(ctx, v, statusOf(v, p, createErr), m)
	if err := errors.Join(removeErr, createErr, reportErr); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: kube.Sooner(p.wake, reportIn)}, nil
}

func (r *reconciler) memoryOf(pool *extv1.SandboxWarmPool) *memory {
	key := client.ObjectKeyFromObject(pool)
	if m, ok := r.memories.Load(key); ok && m.(*memory).pool == pool.UID {
		return m.(*memory)
	}
	m := &memory{pool: pool.UID}
	r.memories.Store(key, m)
	return m
}

func (r *reconciler) observe(ctx context.Context, pool *extv1.SandboxWarmPool, m *memory) (view, error) {
	v := view{pool: pool, retryAt: m.retryAt(), now: r.now()}
	// Before the list, which then has the member too, unless it has been claimed.
	if m.nextName != "" {
		if sb, err := kube.FindFirst[agentsv1.Sandbox](ctx, pool.Namespace, m.nextName, r.client); err != nil {
			return v, err
		} else if sb != nil {
			m.nextName = ""
		}
	}
	owned, err := OwnedBy(ctx, r.client, pool)
	if err != nil {
		return v, err
	}
	for _, sb := range owned {
		if sb.DeletionTimestamp.IsZero() {
			v.members = append(v.members, sb)
		}
	}
	v.leaving = len(owned) - len(v.members)
	v.template, err = kube.FindFirst[extv1.SandboxTemplate](ctx, pool.Namespace, pool.Spec.TemplateRef.Name, r.client, r.live)
	return v, err
}

func (r *reconciler) remove(ctx context.Context, v view, p plan, m *memory) error {
	for _, sb := range p.remove {
		// The version spares a member that has just been claimed. Its event brings another pass.
		if err := kube.DeleteUnchanged(ctx, r.client, sb); err != nil {
			return kube.IgnoreOutdated(err)
		}
		m.size--
	}
	if p.retry {
		m.retried(v.now)
	}
	return nil
}

func (r *reconciler) create(ctx context.Context, v view, p plan, m *memory) error {
	if p.create == 0 {
		return nil
	}
	if err := template.EnsurePolicy(ctx, r.client, v.template); err != nil {
		return err
	}
	member := newMember(v.pool, v.template)
	for range p.create {
		if m.nextName == "" {
			m.nextName = names.SimpleNameGenerator.GenerateName(member.GenerateName)
		}
		sb := member.DeepCopy()
		sb.Name = m.nextName
		if err := r.client.Create(ctx, sb); apierrors.IsAlreadyExists(err) {
			return nil // An earlier try succeeded after all. Its event brings another pass.
		} else if err != nil {
			return fmt.Errorf("creating a Sandbox: %w", err)
		}
		m.nextName = ""
		m.size++
	}
	return nil
}

// report writes a status that has changed, or returns how long mere progress should wait.
func (r *reconciler) report(ctx context.Context, v view, status extv1.SandboxWarmPoolStatus, m *memory) (time.Duration, error) {
	pool := v.pool
	if equality.Semantic.DeepEqual(pool.Status, status) {
		return 0, nil
	}
	scaling := meta.FindStatusCondition(status.Conditions, extv1.PoolConditionReady).Reason == extv1.PoolReasonScaling
	onlyCounts := equality.Semantic.DeepEqual(pool.Status.Conditions, status.Conditions)
	if wait := m.reportedAt.Add(progressInterval).Sub(v.now); scaling && onlyCounts && wait > 0 {
		return wait, nil
	}
	pool.Status, m.reportedAt = status, v.now
	if err := r.client.Status().Update(ctx, pool); kube.IgnoreOutdated(err) != nil {
		return 0, fmt.Errorf("writing the status: %w", err)
	}
	return 0, nil
}
