package sandbox

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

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
		CheckpointNodes: checkpointNodes(o, p.memory), Recovery: sb.Status.Recovery,
	}
	if p.loss != nil && !followsLostPod(o, p.loss) {
		status.Recovery = p.loss.recovery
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
	if snap := o.snapshot; snap != nil && !isOnlyCopy(snap) && !o.rollingBack() && p.step != abort {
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

// lastOperation returns status.lastOperation. next is the Sandbox with the rest of its new status.
func lastOperation(o observed, p plan, next *agentsv1.Sandbox) *agentsv1.Operation {
	op := currentOperation(o, p)
	retried := op.Result == agentsv1.OperationFailed && (op.Type == agentsv1.OperationStart || op.Type == agentsv1.OperationResume) && !o.sandbox.Suspended()
	if op.Result == agentsv1.OperationInProgress || retried {
		op.Result, op.Reason, op.Message = agentsv1.OperationInProgress, "", ""
		if succeeded, failure := judge(op, o, p, next); failure != nil {
			op.Result, op.Reason, op.Message = agentsv1.OperationFailed, failure.reason, clip(failure.message)
		} else if succeeded {
			op.Result = agentsv1.OperationSucceeded
		}
	}
	if op.Type == "" {
		return nil
	}
	return &op
}

// currentOperation returns the operation that has just begun, or else the one in status.
func currentOperation(o observed, p plan) agentsv1.Operation {
	was := o.sandbox.Status
	op := ptr.Deref(was.LastOperation, agentsv1.Operation{})
	begun := agentsv1.Operation{Snapshot: o.pending(), Result: agentsv1.OperationInProgress}
	switch {
	case o.rollingBack():
		begun.Type = agentsv1.OperationRollback
	case p.pausing() && op.Result == agentsv1.OperationInProgress && op.Snapshot == o.pending(),
		p.step == abort && op.Snapshot == o.pending():
		return op
	case (p.pausing() || p.step == abort) && o.moving():
		begun.Type = agentsv1.OperationMove
	case p.pausing() || p.step == abort:
		begun.Type, begun.AtExpiry = agentsv1.OperationPause, dueAction(was.Expiry, o.now) == agentsv1.ExpiryPause
	case !o.meantToRun():
		return op
	case was.Phase == agentsv1.SandboxPaused, was.Phase == agentsv1.SandboxSuspended,
		op.Type == agentsv1.OperationPause && op.Result != agentsv1.OperationFailed && op.Snapshot == o.pending():
		begun.Type = agentsv1.OperationResume
	case op.Type == "":
		begun.Type = agentsv1.OperationStart
	default:
		return op
	}
	return begun
}

// judge says how an operation has ended. It returns neither result while the operation goes on.
func judge(op agentsv1.Operation, o observed, p plan, next *agentsv1.Sandbox) (succeeded bool, failure *cause) {
	var obstacle *cause
	if c := next.Obstacle(); c != nil {
		obstacle = &cause{reason: c.Reason, message: c.Message}
	}
	switch {
	case op.Type == agentsv1.OperationStart, op.Type == agentsv1.OperationResume:
		if next.Is(agentsv1.SandboxConditionReady) {
			return true, nil
		}
		return false, obstacle
	case op.Snapshot != o.pending():
		return false, unavailable("its snapshot was discarded")
	case p.step == abort:
		return false, p.pauseFailure
	case op.Type == agentsv1.OperationPause:
		return !p.pausing(), nil
	case op.Type == agentsv1.OperationRollback && p.step == release:
		if pod := o.pod(); pod == nil || pod.Annotations[paddockv1.RollbackFromAnnotation] != "" {
			return true, nil
		} else if c := next.TrueCondition(paddockv1.SandboxConditionRollbackFailed); c != nil {
			return false, &cause{reason: c.Reason, message: c.Message}
		}
		return false, unavailable("the rollback was cancelled")
	case p.step == release:
		// A move that turned back is over only now, when the Sandbox runs where it was.
		if c := next.TrueCondition(paddockv1.SandboxConditionMoveFailed); c != nil {
			return false, &cause{reason: c.Reason, message: c.Message}
		}
		return true, p.loss
	case p.holder == "": // What stalls a Pod that has run does not stop its move.
		return false, obstacle
	}
	return false, nil
}
