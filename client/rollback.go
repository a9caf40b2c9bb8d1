package client

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

const rollBack = "roll back"

// RollbackOptions says what a sandbox goes back to.
type RollbackOptions struct {
	// To is a checkpoint's ID, a time such as "5m" or in RFC 3339, or the name of one of the sandbox's
	// snapshots or forks. A time stands for the last checkpoint that is not later.
	To string
	// FilesOnly starts the processes afresh. So does a writable PersistentVolumeClaim, which stays as it is.
	FilesOnly bool
}

// Rollback gives a sandbox an earlier state, or that of a fork, and returns it once a command can run in
// it. It keeps its name, tokens and confinement. The state that it leaves becomes a checkpoint. If the
// rollback fails, the sandbox runs on as it was, or resumes if it was paused.
func (c *Client) Rollback(ctx context.Context, key client.ObjectKey, opts RollbackOptions) (*agentsv1.Sandbox, error) {
	sb, err := c.get(ctx, key)
	if err != nil {
		return nil, err
	}
	to, err := c.findPoint(ctx, sb, opts.To)
	target := to.snapshot
	switch {
	case err != nil:
	case to.fork != nil:
		target, err = c.beginCopy(ctx, sb, to.fork, nil)
	case to.checkpoint != nil:
		target, err = c.beginCopy(ctx, sb, sb, to.checkpoint)
	}
	if err != nil {
		return nil, err
	}
	sb, err = c.rollbackTo(ctx, sb, target, opts.FilesOnly)
	if _, refused := RefusalOf(err); to.snapshot == nil && (err == nil || refused) {
		if current, _ := c.Get(ctx, key); err == nil || paddockv1.RollingBackTo(current) != target.Name {
			_ = c.deleteThis(ctx, target, target.UID) // Otherwise it goes a little later.
		}
	}
	return sb, err
}

func (c *Client) rollbackTo(ctx context.Context, sb *agentsv1.Sandbox, target *paddockv1.SandboxSnapshot, filesOnly bool) (*agentsv1.Sandbox, error) {
	key := client.ObjectKeyFromObject(sb)
	if !hasMemory(sb) || restoreHasFailed(sb) {
		if err := c.clearForRollback(ctx, sb, target); err != nil {
			return nil, err
		}
	}
	begun, err := c.updateWhen(ctx, key, mayRollBack, func(current *agentsv1.Sandbox) error {
		if current.UID != sb.UID {
			return beingDeleted(sb)
		}
		return requestRollback(current, target.Name, filesOnly)
	})
	if err != nil {
		return nil, err
	}
	pending := paddockv1.PendingSnapshot(begun)
	return c.await(ctx, begun, func(sb *agentsv1.Sandbox) (bool, error) {
		op := sb.Status.LastOperation
		recorded := op != nil && op.Type == agentsv1.OperationRollback && op.Snapshot == pending
		switch over := paddockv1.PendingSnapshot(sb) != pending; {
		case !over && recorded && sb.Status.PodUID == "":
			return false, obstacle(rollBack, sb)
		case !over:
			return false, nil
		case recorded && op.Result == agentsv1.OperationFailed:
			return false, failure(rollBack, sb.Name, op.Reason, op.Message)
		case !recorded && sb.Status.PodUID == begun.Status.PodUID:
			return false, failure(rollBack, sb.Name, paddockv1.SnapshotReasonSourceUnavailable, "the rollback was cancelled")
		}
		return sb.Is(agentsv1.SandboxConditionReady) || !recorded, obstacle("start", sb)
	})
}

func hasMemory(sb *agentsv1.Sandbox) bool { return sb.Status.Memory != nil }

func restoreHasFailed(sb *agentsv1.Sandbox) bool {
	ready := sb.Condition(agentsv1.SandboxConditionReady)
	return ready != nil && ready.Reason == agentsv1.SandboxReasonRestoreFailed
}

// clearForRollback deletes a Pod that has ended, once the target is known to be good.
func (c *Client) clearForRollback(ctx context.Context, sb *agentsv1.Sandbox, target *paddockv1.SandboxSnapshot) error {
	if _, err := c.awaitCapture(ctx, rollBack, sb.Name, target); err != nil {
		return err
	}
	_, err := c.Update(ctx, sb, func(sb *agentsv1.Sandbox) error {
		if restoreHasFailed(sb) || !hasMemory(sb) && sb.Is(agentsv1.SandboxConditionFinished) {
			sb.Spec.OperatingMode = agentsv1.SandboxOperatingModeSuspended
		}
		return nil
	})
	return err
}

// awaitCapture returns a snapshot once it is on disk.
func (c *Client) awaitCapture(ctx context.Context, action, sandbox string, snap *paddockv1.SandboxSnapshot) (*paddockv1.SandboxSnapshot, error) {
	return kube.Wait(ctx, c.kube, snap, func(snap *paddockv1.SandboxSnapshot) (bool, error) {
		if snap.Failed() {
			return false, failure(action, sandbox, snap.Outcome().Reason, snap.Outcome().Message)
		}
		return snap.Captured(), nil
	})
}

// isStuck reports whether only a snapshot has the memory, and no node has taken the Pod that is to restore it.
func isStuck(sb *agentsv1.Sandbox) bool {
	return sb.Status.Memory.SavedIn() != "" && sb.Status.NodeName == "" && sb.Is(agentsv1.SandboxConditionStalled)
}

// mayRollBack waits for a pause, a move, a start or another rollback to end.
func mayRollBack(sb *agentsv1.Sandbox) (bool, error) {
	switch stuck := isStuck(sb); {
	case sb.Status.Phase == agentsv1.SandboxExpired:
		return false, obstacle(rollBack, sb)
	case sb.Suspended(), stuck:
		return stuck || sb.Is(agentsv1.SandboxConditionSuspended), nil
	}
	return savable(rollBack, sb)
}

func requestRollback(sb *agentsv1.Sandbox, target string, filesOnly bool) error {
	switch pending := paddockv1.PendingSnapshot(sb); {
	case pending != "" && sb.Status.Memory.SavedIn() == pending:
		paddockv1.SetPendingSnapshot(sb, pending)
	case sb.Suspended():
		paddockv1.SetPendingSnapshot(sb, target)
	default:
		paddockv1.SetPendingSnapshot(sb, snapshotName(sb.Name, "rollback"))
	}
	sb.Annotations[paddockv1.RollbackAnnotation] = target
	if filesOnly {
		sb.Annotations[paddockv1.EndProcessesAnnotation] = target
	} else if sb.Annotations[paddockv1.EndProcessesAnnotation] == target {
		delete(sb.Annotations, paddockv1.EndProcessesAnnotation)
	}
	if !sb.Suspended() {
		return nil
	}
	return requestResume(sb)
}
