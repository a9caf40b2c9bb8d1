package client

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// Pause saves a sandbox's memory and files to disk, and returns once its Pod is gone. If saving
// fails, the sandbox runs on. Pausing a paused sandbox changes nothing.
func (c *Client) Pause(ctx context.Context, key client.ObjectKey) error {
	for {
		sb, err := c.get(ctx, key)
		if err != nil {
			return err
		}
		if sb, err = c.await(ctx, sb, pausable); err != nil {
			return err
		}
		if !suspended(sb) {
			err = c.setMode(ctx, sb, agentsv1.SandboxOperatingModeSuspended, snapshotName(sb.Name, "pause"))
		}
		if apierrors.IsConflict(err) {
			continue
		}
		if err != nil {
			return err
		}
		_, err = c.await(ctx, sb, pausedSince(sb))
		return err
	}
}

// Pausing returns sb as it is once a pause has been asked for, or nil if none can begin now. It is
// for a controller, which stores the intent and does not wait.
func Pausing(sb *agentsv1.Sandbox) *agentsv1.Sandbox {
	if ok, _ := pausable(sb); !ok || suspended(sb) {
		return nil
	}
	sb = sb.DeepCopy()
	sb.Spec.OperatingMode = agentsv1.SandboxOperatingModeSuspended
	paddockv1.SetPendingSnapshot(sb, snapshotName(sb.Name, "pause"))
	return sb
}

// pausable reports whether a pause can be begun or joined. A start has to finish first: to replace
// a snapshot that is still pending would give up memory that is not loaded yet.
func pausable(sb *agentsv1.Sandbox) (bool, error) {
	pending := paddockv1.PendingSnapshot(sb) != ""
	switch {
	case suspended(sb) && pending:
		return true, nil
	case suspended(sb):
		return false, notPaused(sb)
	case sb.Condition(agentsv1.SandboxConditionReady) == nil:
		return false, nil
	case sb.Status.PodUID != "" && !pending && !sb.Is(agentsv1.SandboxConditionFinished):
		return true, nil
	case sb.Status.PodUID == "" && sb.Is(agentsv1.SandboxConditionReady):
		return false, failure("pause", sb.Name, paddockv1.SnapshotReasonSourceUnavailable, paddockv1.NotOnPaddockNode(sb.Status.NodeName))
	}
	return false, obstacle("pause", sb)
}

// pausedSince returns a test for the end of the pause that begun has pending. By the time that it
// is seen, someone else may already have resumed the sandbox.
func pausedSince(begun *agentsv1.Sandbox) func(*agentsv1.Sandbox) (bool, error) {
	return func(sb *agentsv1.Sandbox) (bool, error) {
		if paddockv1.PendingSnapshot(sb) == paddockv1.PendingSnapshot(begun) {
			if c := sb.Obstacle(); c != nil && (c.Reason == agentsv1.SandboxReasonSnapshotNotFound || c.Reason == agentsv1.SandboxReasonSnapshotFailed) {
				return false, obstacle("pause", sb)
			}
			failed := sb.Is(agentsv1.SandboxConditionPauseFailed)
			return !failed && (sb.Is(agentsv1.SandboxConditionSuspended) || !suspended(sb) && sb.Status.PodUID == ""), nil
		}
		failed := meta.FindStatusCondition(sb.Status.Conditions, agentsv1.SandboxConditionPauseFailed.String())
		switch {
		case failed != nil && failed.Status == metav1.ConditionTrue:
			return false, failure("pause", sb.Name, failed.Reason, failed.Message)
		case suspended(sb) && paddockv1.PendingSnapshot(sb) == "":
			return false, notPaused(sb)
		case sb.Status.PodUID == begun.Status.PodUID:
			return false, failure("pause", sb.Name, paddockv1.SnapshotReasonSourceUnavailable, "the pause was called off")
		}
		return true, nil
	}
}

func notPaused(sb *agentsv1.Sandbox) error {
	return failure("pause", sb.Name, agentsv1.SandboxReasonSuspended, "it was suspended without its memory")
}
