package sandbox

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

const (
	// startGrace is how long a new Pod may be starting before status says so. It counts from a
	// timestamp in whole seconds, so at least one second remains.
	startGrace = 2 * time.Second
	// queueGrace is that for a Pod which a Paddock node has said nothing of. The node speaks up
	// about every delay but the queue that it makes in a burst.
	queueGrace = 12 * time.Second
	// maxMessage keeps a long message from a node within what a condition may hold.
	maxMessage = 4096
)

// report returns the status of a Sandbox whose plan has been carried out, or has met with fault.
func report(o observed, p plan, fault *cause, clusterDomain string) agentsv1.SandboxStatus {
	sb, pod := o.sandbox, o.pod()
	status := agentsv1.SandboxStatus{
		Conditions: conditions(o, p, fault), PodUID: p.holder, Confinement: &o.verdict.Confinement,
		Memory: p.status(o), Expiry: o.expiry(), Origin: origin(o, p),
		Drain: sb.Status.Drain, Eviction: sb.Status.Eviction,
	}
	next := &agentsv1.Sandbox{ObjectMeta: sb.ObjectMeta, Status: status}
	status.Phase, status.Message = phase(o, next)
	status.LastOperation = lastOperation(o, p, next)
	if o.expired() {
		return status
	}
	status.LabelSelector = selector(sb).String()
	status.Recreations = p.recreations
	if o.hasService() && (o.service != nil && ownershipOf(o.service, sb) == owned || o.service == nil && fault == nil) {
		status.Service = sb.Name
		status.ServiceFQDN = sb.Name + "." + sb.Namespace + ".svc." + clusterDomain
	}
	if pod != nil {
		status.NodeName = pod.Spec.NodeName
		for _, ip := range pod.Status.PodIPs {
			status.PodIPs = append(status.PodIPs, ip.IP)
		}
	}
	return status
}

// phase sums up the conditions of next, and says why where the word leaves that open.
func phase(o observed, next *agentsv1.Sandbox) (_ agentsv1.SandboxPhase, message string) {
	ready, stalled := next.Condition(agentsv1.SandboxConditionReady), next.TrueCondition(agentsv1.SandboxConditionStalled)
	paused, stopped := o.sandbox.Suspended() && o.pending() != "", next.Is(agentsv1.SandboxConditionSuspended)
	switch {
	case o.expired():
		return agentsv1.SandboxExpired, ""
	case paused && stopped:
		return agentsv1.SandboxPaused, ""
	case paused:
		return agentsv1.SandboxPausing, ""
	case stopped:
		return agentsv1.SandboxSuspended, ""
	case o.sandbox.Suspended():
		return agentsv1.SandboxSuspending, ""
	case ready.Status == yes:
		return agentsv1.SandboxRunning, ""
	case ready.Reason == agentsv1.SandboxReasonPodSucceeded:
		return agentsv1.SandboxCompleted, ""
	case stalled != nil && stalled.Reason == corev1.PodReasonUnschedulable:
		return agentsv1.SandboxUnschedulable, stalled.Message
	case stalled != nil:
		return agentsv1.SandboxFailed, stalled.Message
	case ready.Reason == agentsv1.SandboxReasonPodFailed:
		return agentsv1.SandboxFailed, ready.Message
	case o.moving():
		return agentsv1.SandboxMoving, ""
	}
	return agentsv1.SandboxStarting, ready.Message
}

// origin returns status.origin, which does not change once it is set.
func origin(o observed, p plan) *agentsv1.Origin {
	sb := o.sandbox
	from := agentsv1.Origin{
		Sandbox:  sb.Annotations[paddockv1.ForkedFromAnnotation],
		Snapshot: cmp.Or(sb.Annotations[paddockv1.FromSnapshotAnnotation], sb.Spec.PodTemplate.ObjectMeta.Annotations[paddockv1.SnapshotAnnotation]),
		Template: sb.Annotations[agentsv1.SandboxTemplateRefAnnotation],
	}
	if snap := o.snapshot; snap != nil && snap.Spec.Purpose != paddockv1.PurposePause && p.step != abort {
		from.Snapshot = snap.Name
	}
	if sb.Status.Origin != nil || from == (agentsv1.Origin{}) {
		return sb.Status.Origin
	}
	return &from
}

func clip(message string) string {
	return strings.ToValidUTF8(message[:min(len(message), maxMessage)], "")
}

// statusDelay returns how long to put off writing next, or zero. Most Pods are Ready within
// milliseconds, and a status that says only "starting" would delay the one that says so.
func statusDelay(o observed, p plan, fault *cause, next agentsv1.SandboxStatus) time.Duration {
	was := o.sandbox.Status
	_, ready := readiness(o, p, fault)
	misleads := was.Phase == agentsv1.SandboxExpired || slices.ContainsFunc(was.Conditions, func(c metav1.Condition) bool {
		t := agentsv1.ConditionType(c.Type)
		return c.Status == metav1.ConditionTrue &&
			(t == agentsv1.SandboxConditionReady || t == agentsv1.SandboxConditionStalled || t == agentsv1.SandboxConditionFinished)
	})
	if p.step != free || !ready.routine || misleads || was.PodUID != next.PodUID || was.Recreations != next.Recreations || len(next.PodIPs) > 0 {
		return 0
	}
	pod, grace := o.pod(), startGrace
	if pod == nil {
		return grace
	}
	if o.onPaddockNode && pod.Status.StartTime == nil {
		grace = queueGrace
	}
	return max(0, pod.CreationTimestamp.Add(grace).Sub(o.now))
}
