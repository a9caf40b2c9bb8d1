package client

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

// Pause saves a sandbox's memory and files to disk, and returns once its Pod is gone. If saving
// fails, the sandbox runs on. Pausing a paused sandbox changes nothing.
func (c *Client) Pause(ctx context.Context, key client.ObjectKey, edits ...Edit) error {
	begun, err := c.updateWhen(ctx, key, pausable, func(sb *agentsv1.Sandbox) error { return requestPause(sb, edits...) })
	if err != nil {
		return err
	}
	name := paddockv1.PendingSnapshot(begun)
	_, err = c.await(ctx, begun, func(sb *agentsv1.Sandbox) (bool, error) {
		if paddockv1.PendingSnapshot(sb) != name {
			return true, resultOf("pause", begun, sb)
		}
		if c := sb.Obstacle(); c != nil && (c.Reason == agentsv1.SandboxReasonSnapshotNotFound || c.Reason == agentsv1.SandboxReasonSnapshotFailed) {
			return false, obstacle("pause", sb)
		}
		op := sb.Status.LastOperation
		resumed := !sb.Suspended() && op != nil && op.Type == agentsv1.OperationResume && op.Snapshot == name
		return sb.Is(agentsv1.SandboxConditionSuspended) || resumed, nil
	})
	return err
}

// Pausing returns sb as it is once a pause has been asked for, to be written with an optimistic lock,
// or nil if none can begin now. It is for a controller, which stores the intent and does not wait.
func Pausing(sb *agentsv1.Sandbox) *agentsv1.Sandbox {
	if ok, _ := pausable(sb); !ok || sb.Suspended() {
		return nil
	}
	sb = sb.DeepCopy()
	_ = requestPause(sb) // Only an edit can fail.
	return sb
}

func requestPause(sb *agentsv1.Sandbox, edits ...Edit) error {
	if !sb.Suspended() {
		paddockv1.SetPendingSnapshot(sb, snapshotName(sb.Name, "pause"))
		delete(sb.Annotations, paddockv1.NextLeaseAnnotation)
	}
	return setMode(sb, agentsv1.SandboxOperatingModeSuspended, edits)
}

func setMode(sb *agentsv1.Sandbox, mode agentsv1.SandboxOperatingMode, edits []Edit) error {
	for _, edit := range edits {
		if err := edit(sb); err != nil {
			return err
		}
	}
	sb.Spec.OperatingMode = mode
	return nil
}

// pausable reports whether a pause can be begun or joined.
func pausable(sb *agentsv1.Sandbox) (bool, error) {
	switch {
	case !sb.Suspended():
		return savable("pause", sb)
	case paddockv1.PendingSnapshot(sb) == "":
		return false, failure("pause", sb.Name, agentsv1.SandboxReasonSuspended, "it was suspended without its memory")
	}
	return true, nil
}

// savable reports whether the memory of a Sandbox that is meant to run can be saved now. A start has
// to finish first: to replace a snapshot that is still pending would give up pages that are not loaded yet.
func savable(action string, sb *agentsv1.Sandbox) (bool, error) {
	switch {
	case sb.Condition(agentsv1.SandboxConditionReady) == nil:
		return false, nil
	case sb.Status.PodUID != "" && paddockv1.PendingSnapshot(sb) == "" && !sb.Is(agentsv1.SandboxConditionFinished):
		return true, nil
	case sb.Status.PodUID == "" && sb.Is(agentsv1.SandboxConditionReady):
		return false, failure(action, sb.Name, paddockv1.SnapshotReasonSourceUnavailable, paddockv1.NotOnPaddockNode(sb.Status.NodeName))
	}
	return false, obstacle(action, sb)
}

// resultOf returns the error of the pause or move that begun asked for, once sb no longer has its
// snapshot pending.
func resultOf(action string, begun, sb *agentsv1.Sandbox) error {
	op := sb.Status.LastOperation
	switch recorded := op != nil && op.Snapshot == paddockv1.PendingSnapshot(begun); {
	case recorded && op.Result == agentsv1.OperationFailed && op.Type != agentsv1.OperationResume:
		return failure(action, sb.Name, op.Reason, op.Message)
	// Without a record, the request was withdrawn unseen, or a later operation has taken its place.
	case sb.Status.PodUID == begun.Status.PodUID, !recorded && sb.Status.Memory == nil:
		return failure(action, sb.Name, paddockv1.SnapshotReasonSourceUnavailable, "the "+action+" was cancelled")
	}
	return nil
}

// Resume starts a paused or suspended sandbox, and returns it once a command can run in it. It
// retries a restore that has failed. Resuming a running sandbox changes nothing but what edits do.
func (c *Client) Resume(ctx context.Context, key client.ObjectKey, edits ...Edit) (*agentsv1.Sandbox, error) {
	retry := false
	sb, err := c.update(ctx, key, func(sb *agentsv1.Sandbox) error {
		if retry = restoreHasFailed(sb); retry {
			return setMode(sb, agentsv1.SandboxOperatingModeSuspended, nil) // This deletes the failed Pod.
		}
		return requestResume(sb, edits...)
	})
	if retry && err == nil {
		podGone := func(sb *agentsv1.Sandbox) (bool, error) {
			return !sb.Suspended() || sb.Is(agentsv1.SandboxConditionSuspended), nil
		}
		sb, err = c.updateWhen(ctx, key, podGone, func(sb *agentsv1.Sandbox) error { return requestResume(sb, edits...) })
	}
	if err != nil {
		return nil, err
	}
	return c.awaitReady(ctx, "resume", sb, nil)
}

// Discard is an Edit for Resume. It gives up a paused sandbox's memory and files, so that it starts afresh.
func Discard(sb *agentsv1.Sandbox) error {
	name := paddockv1.PendingSnapshot(sb)
	if name != "" && (sb.Suspended() || sb.Status.PodUID == "") {
		metav1.SetMetaDataAnnotation(&sb.ObjectMeta, paddockv1.DiscardSnapshotAnnotation, name)
	}
	return nil
}

// Wake asks for a resume, and does not wait. It does nothing if sb has changed since it was read, so it
// is for a caller that sees that change in its turn.
func Wake(ctx context.Context, c client.Writer, sb *agentsv1.Sandbox) error {
	_, err := patch(ctx, c, sb, func(sb *agentsv1.Sandbox) error { return requestResume(sb) })
	return kube.IgnoreOutdated(err)
}

func requestResume(sb *agentsv1.Sandbox, edits ...Edit) error {
	sb.Spec.ShutdownTime = paddockv1.ShutdownTime(sb) // One that the pause has cancelled goes.
	return setMode(sb, agentsv1.SandboxOperatingModeRunning, edits)
}
