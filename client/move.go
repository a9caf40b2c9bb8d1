package client

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/placement"
)

// MoveOptions says where a sandbox goes.
type MoveOptions struct {
	// To names a node. Empty means any other that the scheduler accepts.
	To string
}

// Move takes a running sandbox to another node with its memory and files, and returns it once it
// no longer needs the node that it left. If that fails, it runs on where it was. Moving a sandbox
// to the node that it is on changes nothing.
func (c *Client) Move(ctx context.Context, key client.ObjectKey, opts MoveOptions) (*agentsv1.Sandbox, error) {
	if faults := validation.IsDNS1123Subdomain(opts.To); opts.To != "" && len(faults) > 0 {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("%q cannot name a node: %s", opts.To, strings.Join(faults, "; ")))
	}
	for {
		sb, err := c.get(ctx, key)
		if err != nil {
			return nil, err
		}
		if sb, err = c.await(ctx, sb, movable); err != nil {
			return nil, err
		}
		if sb.Status.NodeName == opts.To {
			return sb, nil
		}
		moving, err := Moving(sb, opts)
		if err == nil {
			err = c.kube.Patch(ctx, moving, client.MergeFromWithOptions(sb, client.MergeFromWithOptimisticLock{}))
			if apierrors.IsConflict(err) {
				continue
			}
		}
		if err != nil {
			return nil, err
		}
		if sb, err = c.await(ctx, moving, movedSince(moving)); err != nil {
			return nil, err
		}
		return sb, nil
	}
}

// Moving returns sb as it is once a move has been asked for, to be written with an optimistic lock.
// It returns an error if sb cannot move, and neither while sb is starting or moving. It is for a
// controller, which stores the intent and does not wait: the move is over when MovingTo is "", and
// has failed if the condition MoveFailed is then True.
func Moving(sb *agentsv1.Sandbox, opts MoveOptions) (*agentsv1.Sandbox, error) {
	if ok, err := movable(sb); !ok {
		return nil, err
	}
	if anchor := placement.Anchor(sb); anchor != "" {
		return nil, failure("move", sb.Name, paddockv1.SnapshotReasonSourceUnavailable, anchor)
	}
	sb = sb.DeepCopy()
	paddockv1.SetPendingSnapshot(sb, snapshotName(sb.Name, "move"))
	sb.Annotations[paddockv1.MoveAnnotation] = cmp.Or(opts.To, paddockv1.AnyOtherNode)
	return sb, nil
}

// movable reports whether a move can be begun. A start, or another move, has to finish first.
func movable(sb *agentsv1.Sandbox) (bool, error) {
	switch {
	case suspended(sb):
		return false, failure("move", sb.Name, agentsv1.SandboxReasonSuspended, "it is not running")
	case sb.Condition(agentsv1.SandboxConditionReady) == nil:
		return false, nil
	case sb.Status.PodUID != "" && paddockv1.PendingSnapshot(sb) == "" && !sb.Is(agentsv1.SandboxConditionFinished):
		return true, nil
	case sb.Status.PodUID == "" && sb.Is(agentsv1.SandboxConditionReady):
		return false, failure("move", sb.Name, paddockv1.SnapshotReasonSourceUnavailable, paddockv1.NotOnPaddockNode(sb.Status.NodeName))
	}
	return false, obstacle("move", sb)
}

// movedSince returns a test for the end of the move that begun has pending.
func movedSince(begun *agentsv1.Sandbox) func(*agentsv1.Sandbox) (bool, error) {
	return func(sb *agentsv1.Sandbox) (bool, error) {
		if paddockv1.PendingSnapshot(sb) == paddockv1.PendingSnapshot(begun) {
			if sb.Status.PodUID != "" { // What stalls a Pod that has run does not stop its move.
				return false, nil
			}
			return false, obstacle("move", sb)
		}
		failed := meta.FindStatusCondition(sb.Status.Conditions, paddockv1.SandboxConditionMoveFailed.String())
		switch {
		case sb.Status.PodUID != "" && sb.Status.NodeName != begun.Status.NodeName:
			return true, nil
		case failed != nil && failed.Status == metav1.ConditionTrue:
			return false, failure("move", sb.Name, failed.Reason, failed.Message)
		}
		return false, failure("move", sb.Name, paddockv1.SnapshotReasonSourceUnavailable, "the move was called off")
	}
}
