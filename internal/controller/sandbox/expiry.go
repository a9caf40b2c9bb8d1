package sandbox

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/kube"
)

// startLimit is the least time that a Sandbox with a lease has to become Ready. Without a limit, one
// whose creator has died and whose image cannot be pulled would stay for ever.
const startLimit = 10 * time.Minute

// expiry returns status.expiry, which is nil for a Sandbox that has no end.
func (o observed) expiry() *agentsv1.Expiry {
	sb, lease := o.sandbox, paddockv1.Lease(o.sandbox)
	if sb.Spec.ShutdownTime == nil && lease == 0 {
		return nil
	}
	e := &agentsv1.Expiry{Action: expiryAction(sb), Time: paddockv1.ShutdownTime(sb)}
	if e.Time != nil {
		return e
	}
	e.CancelledShutdownTime = sb.Spec.ShutdownTime

	was, ready := ptr.Deref(sb.Status.Expiry, agentsv1.Expiry{}), o.podReady()
	switch {
	case lease == 0 || o.sandbox.Suspended():
	// A move or a restore that is stalled stops the clock, as a pause does.
	case o.saved() && sb.TrueCondition(agentsv1.SandboxConditionStalled) != nil:
	case was.Lease != nil && was.Lease.Duration == lease && (was.LeaseStarted || !ready):
		e.Time, e.Lease, e.LeaseStarted = was.Time, was.Lease, was.LeaseStarted
	case ready:
		e.Time, e.Lease, e.LeaseStarted = o.after(lease), &metav1.Duration{Duration: lease}, true
	case sb.Status.Memory.SavedIn() != "": // However long a resume takes, it must not cost the saved memory.
	default:
		e.Time, e.Lease = o.after(max(lease, startLimit)), &metav1.Duration{Duration: lease}
	}
	return e
}

func expiryAction(sb *agentsv1.Sandbox) agentsv1.ExpiryAction {
	// A Pod that has finished leaves nothing to pause.
	if paddockv1.PausesAtExpiry(sb) && (sb.TrueCondition(agentsv1.SandboxConditionFinished) == nil || paddockv1.PendingSnapshot(sb) != "") {
		return agentsv1.ExpiryPause
	}
	return agentsv1.ExpiryAction(ptr.Deref(sb.Spec.ShutdownPolicy, agentsv1.ShutdownPolicyRetain))
}

// after is rounded up to the second that the API can hold.
func (o observed) after(d time.Duration) *metav1.Time {
	return agentsv1.DeleteAt(o.now.Add(d)).ShutdownTime
}

// podReady reports whether the Sandbox has a Pod that is Ready, and is not frozen for a pause.
func (o observed) podReady() bool {
	pod := o.pod()
	return pod != nil && !terminating(pod) && kube.PodCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue &&
		(o.pending() == "" || startedFor(pod, o.pending()))
}

// dueAction returns the action of an expiry whose time has come, or "". e may be nil.
func dueAction(e *agentsv1.Expiry, now time.Time) agentsv1.ExpiryAction {
	if e == nil || e.Time == nil || now.Before(e.Time.Time) {
		return ""
	}
	return e.Action
}

// expired reports whether the Sandbox has reached its end. One that pauses at expiry has none.
func (o observed) expired() bool {
	action := dueAction(o.expiry(), o.now)
	return action != "" && action != agentsv1.ExpiryPause
}

// pausedAtExpiry returns the Sandbox with its pause asked for, or nil while that has to wait. If the
// pause fails, the Sandbox runs on with a new lease, and is tried again after that.
func (o observed) pausedAtExpiry() *agentsv1.Sandbox {
	// A resume is left to finish: if its Pod began to run just as it was suspended, the saved memory would be dropped.
	if pod := o.pod(); !o.saved() && o.sandbox.Is(agentsv1.SandboxConditionStalled) && (pod == nil || !hasRun(pod)) {
		sb := o.sandbox.DeepCopy() // There is nothing to save, and a pending snapshot stays so.
		sb.Spec.OperatingMode = agentsv1.SandboxOperatingModeSuspended
		return sb
	}
	sb := paddock.Pausing(o.sandbox)
	if sb != nil && sb.Annotations[paddockv1.E2BDiskOnlyAnnotation] == "true" {
		sb.Annotations[paddockv1.EndProcessesAnnotation] = paddockv1.PendingSnapshot(sb)
	}
	return sb
}
