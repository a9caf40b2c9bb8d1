package claim

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	"paddock.dev/paddock/internal/controller/pool"
)

// DefaultLabelDomain is the domain of the labels that claims may give their Pods.
const DefaultLabelDomain = "sandbox.users.io"

// workers is enough for a burst of claims to have all their writes in flight together.
const workers = 32

// Setup adds the SandboxClaim controller to mgr, which also needs pool.Setup. Claims may set labels in
// and under the given domains.
func Setup(mgr manager.Manager, domains []string) error {
	r := &reconciler{
		client: mgr.GetClient(), cache: mgr.GetCache(), live: mgr.GetAPIReader(),
		ledger: newLedger(), labelDomains: domains, now: time.Now,
	}
	edits := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	return builder.ControllerManagedBy(mgr).
		For(&extv1.SandboxClaim{}).
		Watches(&agentsv1.Sandbox{}, handler.EnqueueRequestsFromMapFunc(r.claimsOfSandbox)).
		Watches(&extv1.SandboxWarmPool{}, handler.EnqueueRequestsFromMapFunc(r.claimsOfPool), edits).
		Watches(&extv1.SandboxTemplate{}, handler.EnqueueRequestsFromMapFunc(r.claimsOfTemplate), edits).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers, RateLimiter: pool.RetryLimiter()}).
		Complete(r)
}

// claimsOfSandbox returns the claim that owns a Sandbox and the one that it is set aside for.
func (r *reconciler) claimsOfSandbox(_ context.Context, sb client.Object) (requests []reconcile.Request) {
	if name := claimName(sb); name != "" {
		requests = append(requests, reconcile.Request{Namespace: sb.GetNamespace(), Name: name})
	}
	if key, ok := r.ledger.holder(sb.GetUID()); ok {
		requests = append(requests, reconcile.Request{NamespacedName: key})
	}
	return requests
}

// claimsOfPool returns the claims that still wait for a Sandbox from the pool.
func (r *reconciler) claimsOfPool(ctx context.Context, p client.Object) []reconcile.Request {
	return r.claimsWhere(ctx, p.GetNamespace(), func(c *extv1.SandboxClaim) bool {
		return c.Spec.WarmPoolRef.Name == p.GetName() && c.Status.SandboxStatus.Name == ""
	})
}

// claimsOfTemplate returns every claim in the template's namespace. A claim does not say which
// template it depends on, edits are rare, and a pass that finds nothing to do stays in the cache.
func (r *reconciler) claimsOfTemplate(ctx context.Context, t client.Object) []reconcile.Request {
	return r.claimsWhere(ctx, t.GetNamespace(), func(*extv1.SandboxClaim) bool { return true })
}

func (r *reconciler) claimsWhere(ctx context.Context, namespace string, wanted func(*extv1.SandboxClaim) bool) (requests []reconcile.Request) {
	var claims extv1.SandboxClaimList
	if err := r.cache.List(ctx, &claims, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		log.FromContext(ctx).Error(err, "Listing claims", "namespace", namespace)
	}
	for i := range claims.Items {
		if c := &claims.Items[i]; wanted(c) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(c)})
		}
	}
	return requests
}

// claimName returns the name of the claim that controls sb, or "".
func claimName(sb metav1.Object) string {
	if owner := metav1.GetControllerOfNoCopy(sb); owner != nil && owner.Kind == "SandboxClaim" {
		return owner.Name
	}
	return ""
}
