package sandbox

import (
	"k8s.io/utils/ptr"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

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
