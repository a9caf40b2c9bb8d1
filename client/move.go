package client

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
	begun, err := c.updateWhen(ctx, key, movable, func(sb *agentsv1.Sandbox) error {
		if sb.Status.NodeName == opts.To {
			return nil
		}
		return requestMove(sb, opts)
	})
	if err != nil || paddockv1.MovingTo(begun) == "" {
		return begun, err
	}
	name := paddockv1.PendingSnapshot(begun)
	return c.await(ctx, begun, func(sb *agentsv1.Sandbox) (bool, error) {
		switch {
		case paddockv1.PendingSnapshot(sb) != name:
			return true, resultOf("move", begun, sb)
		case sb.Status.PodUID != "": // What stalls a Pod that has run does not stop its move.
			return false, nil
		}
		return false, obstacle("move", sb)
	})
}

// Moving returns sb as it is once a move has been asked for, to be written with an optimistic lock.
// It returns an error if sb cannot move, and neither while sb is starting or moving. It is for a
// controller, which stores the intent and does not wait: status.lastOperation gets the result.
func Moving(sb *agentsv1.Sandbox, opts MoveOptions) (*agentsv1.Sandbox, error) {
	if ok, err := movable(sb); !ok {
		return nil, err
	}
	sb = sb.DeepCopy()
	if err := requestMove(sb, opts); err != nil {
		return nil, err
	}
	return sb, nil
}

func requestMove(sb *agentsv1.Sandbox, opts MoveOptions) error {
	if anchor := placement.Anchor(sb); anchor != "" {
		return failure("move", sb.Name, paddockv1.SnapshotReasonSourceUnavailable, anchor)
	}
	paddockv1.SetPendingSnapshot(sb, snapshotName(sb.Name, "move"))
	sb.Annotations[paddockv1.MoveAnnotation] = cmp.Or(opts.To, paddockv1.AnyOtherNode)
	return nil
}

func movable(sb *agentsv1.Sandbox) (bool, error) {
	if sb.Suspended() {
		return false, failure("move", sb.Name, agentsv1.SandboxReasonSuspended, "it is not running")
	}
	return savable("move", sb)
}
