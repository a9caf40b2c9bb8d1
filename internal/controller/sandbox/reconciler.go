package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	"paddock.dev/paddock/internal/kube"
)

// retryOutdated is a backstop: the event that a cache has yet to see comes sooner.
const retryOutdated = time.Second

type reconciler struct {
	// client reads its own writes. cache does not wait for them, and live asks the API server.
	client        client.Client
	cache, live   client.Reader
	clusterDomain string
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	wake, err := r.reconcile(ctx, req.NamespacedName)
	switch {
	case outdated(err):
		return reconcile.Result{RequeueAfter: retryOutdated}, nil
	case err != nil:
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: wake}, nil
}

func (r *reconciler) reconcile(ctx context.Context, key client.ObjectKey) (time.Duration, error) {
	sb, err := kube.Find[agentsv1.Sandbox](ctx, r.client, key.Namespace, key.Name)
	if err != nil {
		return 0, err
	}
	if sb == nil {
		return 0, r.deleteOrphanedPod(ctx, key)
	}
	if terminating(sb) { // A finalizer is keeping it.
		if sb.Status.Phase == agentsv1.SandboxDeleting {
			return 0, nil
		}
		return 0, r.client.Status().Patch(ctx, stub(sb), deletingPatch(sb))
	}
	o, err := r.observe(ctx, sb)
	if err != nil {
		return 0, err
	}
	if o.existingPod != nil && ownershipOf(o.existingPod, sb) == leftover {
		if err := r.deleteOrphanedPod(ctx, key); err != nil {
			return 0, err
		}
	}
	p := decide(o)
	if o.expired() && len(p.remove) > 0 {
		// A renewal that the cache has yet to see must win.
		if fresh, err := kube.Find[agentsv1.Sandbox](ctx, r.live, key.Namespace, key.Name); fresh == nil || fresh.ResourceVersion != sb.ResourceVersion {
			return 0, err
		}
	}
	applyErr := r.apply(ctx, p)
	if outdated(applyErr) || slices.Contains(p.remove, client.Object(sb)) {
		return 0, applyErr
	}
	fault := causeOf(applyErr)
	if p.step == capture && fault != nil && fault.stall != "" {
		p.step, p.pauseFailure = abort, &cause{reason: fault.stall, message: fault.message}
	}
	status := report(o, p, fault, r.clusterDomain)
	if delay := statusDelay(o, p, fault, status); delay > 0 {
		p.wakeIn(delay)
		return p.wake, nil
	}
	if err := r.record(ctx, o, status, p.memory); err != nil {
		return 0, errors.Join(applyErr, err)
	}
	return p.wake, applyErr
}

func (r *reconciler) apply(ctx context.Context, p plan) error {
	// Deleting goes first, so that a child that cannot be made holds up no suspension.
	for _, obj := range p.remove {
		if err := kube.DeleteUnchanged(ctx, r.client, obj); err != nil {
			return err
		}
	}
	for _, c := range p.update {
		if err := r.client.Patch(ctx, c.to, kube.LockedPatch(c.from)); err != nil {
			return fmt.Errorf("updating %s: %w", kube.Describe(c.to), err)
		}
	}
	for _, obj := range p.create {
		if err := r.client.Create(ctx, obj); err != nil {
			return fmt.Errorf("creating %s: %w", kube.Describe(obj), err)
		}
	}
	return nil
}

// record writes the status, and then settles the annotation, so that whoever sees a snapshot no
// longer pending also sees why.
func (r *reconciler) record(ctx context.Context, o observed, status agentsv1.SandboxStatus, m memory) error {
	sb := o.sandbox
	if !equality.Semantic.DeepEqual(sb.Status, status) {
		if err := r.client.Status().Patch(ctx, stub(sb), statusPatch(sb, status, m)); err != nil {
			return fmt.Errorf("writing status: %w", err)
		}
	}
	if m.settles(o) {
		if err := r.client.Patch(ctx, stub(sb), settlePatch(sb, m.step)); err != nil {
			return fmt.Errorf("clearing the pending snapshot: %w", err)
		}
	}
	if m.step == turnBack {
		if err := r.client.Patch(ctx, stub(sb), turnBackPatch(sb, o.sourceNode())); err != nil {
			return fmt.Errorf("turning back: %w", err)
		}
	}
	return nil
}

// deleteOrphanedPod deletes the Pod of a deleted Sandbox. The garbage collector would too, at its own pace.
func (r *reconciler) deleteOrphanedPod(ctx context.Context, key client.ObjectKey) error {
	pod, err := kube.Find[corev1.Pod](ctx, r.client, key.Namespace, key.Name)
	if pod == nil || terminating(pod) {
		return err
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	if !isSandbox(owner) {
		return nil
	}
	sb, err := kube.Find[agentsv1.Sandbox](ctx, r.live, key.Namespace, owner.Name)
	if err != nil || sb != nil && sb.UID == owner.UID {
		return err
	}
	return kube.DeleteUnchanged(ctx, r.client, pod)
}

// outdated reports whether a write failed only because a cache was behind.
func outdated(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
}

// causeOf says what a failed write means for its Sandbox. It is nil if err is.
func causeOf(err error) *cause {
	if err == nil {
		return nil
	}
	fault := &cause{reason: agentsv1.SandboxReasonReconcilerError, message: err.Error()}
	switch {
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		return stalled(agentsv1.SandboxReasonInvalidConfiguration, fault.message)
	// For a moment after a namespace or a quota is made, admission refuses everything in it. The API
	// server gives these refusals no reason or cause of their own, so only the text tells them apart.
	case strings.Contains(fault.message, `serviceaccount "default" not found`), strings.Contains(fault.message, "status unknown for quota"):
	case apierrors.IsForbidden(err):
		fault.stall = agentsv1.SandboxReasonForbidden
	}
	return fault
}
