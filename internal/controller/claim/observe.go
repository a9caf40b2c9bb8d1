package claim

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	"paddock.dev/paddock/internal/controller/pool"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/template"
)

// observe gathers the view. On the warm path it reads nothing but the cache.
func (r *reconciler) observe(ctx context.Context, c *extv1.SandboxClaim, t *ticket) (view, error) {
	v := view{claim: c, labelDomains: r.labelDomains, now: r.now()}
	v.waited = v.now.Sub(t.opened)

	// First, so that an adoption that is settled here is also seen among the owned.
	if t.tried != nil {
		cached, err := kube.FindFirst[agentsv1.Sandbox](ctx, c.Namespace, t.tried.Name, r.cache)
		if err != nil {
			return v, err
		}
		if cached == nil || cached.ResourceVersion != t.tried.ResourceVersion {
			t.tried = nil
		}
	}
	owned, err := r.owned(ctx, c)
	if err != nil {
		return v, err
	}
	v.sandbox, v.surplus = choose(c, owned)

	subject := v.sandbox
	if subject == nil {
		if err := r.confirmReplacement(ctx, c); err != nil {
			return v, err
		}
		if err := r.observePool(ctx, &v, t); err != nil || v.member == nil {
			return v, err
		}
		subject = v.member
	}
	if name := template.NameOf(subject); v.template != nil && v.template.Name == name {
		v.origin = v.template
	} else {
		v.origin, err = kube.FindFirst[extv1.SandboxTemplate](ctx, c.Namespace, name, r.cache)
	}
	return v, err
}

// owned returns c's Sandboxes. Only the API server can say that the one in its status is gone.
func (r *reconciler) owned(ctx context.Context, c *extv1.SandboxClaim) ([]*agentsv1.Sandbox, error) {
	owned, err := pool.OwnedBy(ctx, r.cache, c)
	name := c.Status.SandboxStatus.Name
	if err != nil || name == "" || slices.ContainsFunc(owned, func(sb *agentsv1.Sandbox) bool { return sb.Name == name }) {
		return owned, err
	}
	sb, err := kube.FindFirst[agentsv1.Sandbox](ctx, c.Namespace, name, r.live)
	if sb != nil && metav1.IsControlledBy(sb, c) {
		owned = append(owned, sb)
	}
	return owned, err
}

// confirmReplacement asks the API server whether a claim that has lost its Sandbox still stands.
// Mostly it does not: the two were deleted together, and the news of the Sandbox came first.
func (r *reconciler) confirmReplacement(ctx context.Context, c *extv1.SandboxClaim) error {
	if c.Status.SandboxStatus.Name == "" {
		return nil
	}
	stored, err := kube.FindFirst[extv1.SandboxClaim](ctx, c.Namespace, c.Name, r.live)
	if err == nil && (stored == nil || stored.ResourceVersion != c.ResourceVersion) {
		return errOutdated
	}
	return err
}

// observePool fills in the pool, its template, and a member if the claim can use one.
func (r *reconciler) observePool(ctx context.Context, v *view, t *ticket) (err error) {
	c := v.claim
	if v.pool, err = kube.FindFirst[extv1.SandboxWarmPool](ctx, c.Namespace, c.Spec.WarmPoolRef.Name, r.cache, r.live); v.pool == nil {
		return err
	}
	if v.template, err = kube.FindFirst[extv1.SandboxTemplate](ctx, c.Namespace, v.pool.Spec.TemplateRef.Name, r.cache, r.live); v.template == nil {
		return err
	}
	if t.tried != nil || t.cold || needsColdStart(c) {
		v.member = t.tried
		return nil
	}
	v.member, err = r.ledger.reserve(t, func() ([]*agentsv1.Sandbox, error) {
		members, err := pool.OwnedBy(ctx, r.cache, v.pool)
		return pool.Offers(v.pool, v.template, members), err
	})
	return err
}
