package claim

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/template"
)

var (
	// errOutdated ends a pass whose cache is behind. The event that updates it brings the next.
	errOutdated = errors.New("the cache is behind")

	errNameLingers = errors.New("the Sandbox of an earlier claim of this name is still being deleted")
	errNameTaken   = errors.New("a Sandbox of this name exists and is not the claim's")
)

type reconciler struct {
	client client.Client
	// cache is for Sandboxes. A list through client would wait for every other claim's write.
	cache        client.Reader
	live         client.Reader
	ledger       *ledger
	labelDomains []string
	now          func() time.Time
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	c := &extv1.SandboxClaim{}
	if err := r.client.Get(ctx, req.NamespacedName, c); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	} else if apierrors.IsNotFound(err) || !c.DeletionTimestamp.IsZero() {
		r.ledger.close(req.NamespacedName)
		return reconcile.Result{}, nil
	}
	t := r.ledger.open(c, r.now())
	v, err := r.observe(ctx, c, t)
	if err != nil {
		return reconcile.Result{}, ignoreOutdated(err)
	}
	p := decide(v)
	if p.adopt == nil && !p.awaitMember && t.tried == nil {
		r.ledger.release(t)
	}
	if err := ignoreOutdated(r.apply(ctx, v, p, t)); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: p.wake}, nil
}

func (r *reconciler) apply(ctx context.Context, v view, p plan, t *ticket) error {
	if err := r.writeSandbox(ctx, v, p, t); errors.Is(err, errOutdated) {
		return err
	} else if err != nil {
		why := &refusal{agentsv1.SandboxReasonReconcilerError, err.Error()}
		if errors.Is(err, errNameLingers) {
			why.reason = extv1.ReasonSandboxCreatePending
		}
		return errors.Join(err, ignoreOutdated(r.report(ctx, v.claim, statusOf(v, v.sandbox, why))))
	}
	// Before any deletion: this write fails if the claim's life has been extended meanwhile.
	if err := r.report(ctx, v.claim, p.status); err != nil {
		return err
	}
	if p.annotate {
		want := v.claim.DeepCopy()
		metav1.SetMetaDataAnnotation(&want.ObjectMeta, extv1.AssignedSandboxNameAnnotation, v.sandbox.Name)
		if err := r.patch(ctx, v.claim, want); err != nil {
			return fmt.Errorf("annotating the claim: %w", err)
		}
	}
	return r.remove(ctx, v.claim, p)
}

func (r *reconciler) writeSandbox(ctx context.Context, v view, p plan, t *ticket) error {
	switch {
	case p.adopt != nil:
		t.tried = v.member
		return wrap(r.patch(ctx, v.member, p.adopt), "adopting", p.adopt)
	case p.update != nil:
		return wrap(r.patch(ctx, v.sandbox, p.update), "updating", p.update)
	case p.create != nil:
		return wrap(r.create(ctx, v, p.create, t), "creating", p.create)
	}
	return nil
}

func (r *reconciler) create(ctx context.Context, v view, sb *agentsv1.Sandbox, t *ticket) error {
	if err := template.EnsurePolicy(ctx, r.client, v.template); err != nil {
		return err
	}
	wasCold := t.cold
	t.cold = true
	err := r.client.Create(ctx, sb)
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		// Nothing was made, so a member may yet serve the claim.
		t.cold = wasCold
	}
	if !apierrors.IsAlreadyExists(err) {
		return err
	}
	existing, err := kube.FindFirst[agentsv1.Sandbox](ctx, sb.Namespace, sb.Name, r.live)
	switch {
	case err != nil:
		return err
	case existing != nil && metav1.IsControlledBy(existing, v.claim):
		return errOutdated
	case existing == nil || claimName(existing) == v.claim.Name:
		return errNameLingers
	}
	t.cold = wasCold
	return errNameTaken
}

// report is the one place that writes a claim's status. It writes against the version that was
// read, so that of two controllers only one gets to name the Sandbox.
func (r *reconciler) report(ctx context.Context, c *extv1.SandboxClaim, status extv1.SandboxClaimStatus) error {
	if equality.Semantic.DeepEqual(c.Status, status) {
		return nil
	}
	c.Status = status
	if err := outdated(r.client.Status().Update(ctx, c)); err != nil {
		return fmt.Errorf("writing the status: %w", err)
	}
	return nil
}

func (r *reconciler) remove(ctx context.Context, c *extv1.SandboxClaim, p plan) error {
	propagation := client.PropagationPolicy(metav1.DeletePropagationBackground)
	if p.foreground {
		propagation = client.PropagationPolicy(metav1.DeletePropagationForeground)
	}
	for _, sb := range p.remove {
		if !sb.DeletionTimestamp.IsZero() {
			continue
		}
		if err := r.client.Delete(ctx, sb, propagation, client.Preconditions{UID: &sb.UID}); client.IgnoreNotFound(err) != nil {
			return wrap(outdated(err), "deleting", sb)
		}
	}
	if !p.removeClaim {
		return nil
	}
	if err := r.client.Delete(ctx, c, propagation, client.Preconditions{UID: &c.UID, ResourceVersion: &c.ResourceVersion}); err != nil {
		return fmt.Errorf("deleting the expired claim: %w", outdated(err))
	}
	return nil
}

// patch turns from into to, unless from has changed since it was read.
func (r *reconciler) patch(ctx context.Context, from, to client.Object) error {
	return outdated(r.client.Patch(ctx, to, kube.LockedPatch(from)))
}

func outdated(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return errOutdated
	}
	return err
}

func ignoreOutdated(err error) error {
	if errors.Is(err, errOutdated) {
		return nil
	}
	return err
}

func wrap(err error, action string, sb *agentsv1.Sandbox) error {
	if err != nil {
		return fmt.Errorf("%s Sandbox %q: %w", action, sb.Name, err)
	}
	return nil
}
