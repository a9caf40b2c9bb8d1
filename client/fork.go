package client

import (
	"context"
	"fmt"
	"math"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

// ForkOptions says what copies to make of a sandbox.
type ForkOptions struct {
	// Count is the number of copies, up to the node's limit. Zero means one.
	Count int32
	// Lease is how long each copy may run, up to paddockv1.MaxForkLease. Zero means the node's default.
	Lease time.Duration
	// FirstLease, unless it is zero, takes the place of Lease until a copy is first paused.
	FirstLease time.Duration
	// OnExpiry is what ends the lease. It defaults to a deletion if Lease is given, and otherwise to a
	// pause, since the caller has not asked for an end.
	OnExpiry paddockv1.ForkExpiry
	// At is a checkpoint's ID or a time, as in RollbackOptions, to copy in place of the present state.
	At string
}

// Fork makes copies of a running or paused sandbox, which stays so. It returns once a command can
// run in every copy, or fails and leaves none.
//
// A copy has its source's labels, Pod template and E2B metadata. It has no owner, and a lease of its own.
func (c *Client) Fork(ctx context.Context, key client.ObjectKey, opts ForkOptions) ([]agentsv1.ForkedSandbox, error) {
	spec, err := opts.spec()
	if err != nil {
		return nil, err
	}
	snap := &paddockv1.SandboxSnapshot{
		Name: snapshotName(key.Name, "fork"),
		Spec: paddockv1.SandboxSnapshotSpec{Purpose: paddockv1.PurposeFork, Fork: spec},
	}
	if err := c.beginCapture(ctx, key, opts.At, snap); err != nil {
		return nil, err
	}
	snap, err = kube.Wait(ctx, c.kube, snap, func(snap *paddockv1.SandboxSnapshot) (bool, error) { return snap.Status.Fork != nil, nil })
	switch {
	case apierrors.IsNotFound(err):
		return c.findChildren(ctx, snap)
	case err != nil:
		return nil, err
	case snap.Status.Fork.Reason != "":
		return nil, failure("fork", key.Name, snap.Status.Fork.Reason, snap.Status.Fork.Message)
	}
	return snap.Status.Fork.Children, nil
}

func (opts ForkOptions) spec() (*paddockv1.ForkSpec, error) {
	switch longest := max(opts.Lease, opts.FirstLease); {
	case opts.Count < 0:
		return nil, apierrors.NewBadRequest(fmt.Sprintf("count must not be negative, but is %d", opts.Count))
	case min(opts.Lease, opts.FirstLease) < 0:
		return nil, apierrors.NewBadRequest("the lease (ttlSeconds) must not be negative")
	case longest > paddockv1.MaxForkLease:
		return nil, apierrors.NewBadRequest(paddockv1.ForkLeaseTooLong(longest))
	case opts.OnExpiry != "":
	case opts.Lease == 0:
		opts.OnExpiry = paddockv1.ForkExpiryPause
	default:
		opts.OnExpiry = paddockv1.ForkExpiryDelete
	}
	seconds := func(d time.Duration) int32 { return int32(math.Ceil(d.Seconds())) }
	return &paddockv1.ForkSpec{Count: max(opts.Count, 1), TTLSeconds: seconds(opts.Lease), FirstTTLSeconds: seconds(opts.FirstLease), OnExpiry: opts.OnExpiry}, nil
}

// findChildren learns a fork's outcome after a break in the connection. The snapshot that held the
// outcome is deleted as soon as the children have restored it, but a fork that failed leaves none.
func (c *Client) findChildren(ctx context.Context, snap *paddockv1.SandboxSnapshot) (children []agentsv1.ForkedSandbox, err error) {
	var all agentsv1.SandboxList
	if err := c.kube.List(ctx, &all, client.InNamespace(snap.Namespace)); err != nil {
		return nil, err
	}
	for i := range all.Items {
		child := &all.Items[i]
		if child.Annotations[paddockv1.FromSnapshotAnnotation] != snap.Name || child.DeletionTimestamp != nil {
			continue
		}
		if paddockv1.PendingSnapshot(child) == snap.Name { // Someone has deleted the snapshot early.
			if child, err = c.awaitReady(ctx, "start", child, nil); err != nil {
				return nil, err
			}
		}
		children = append(children, child.AsForked())
	}
	if len(children) == 0 {
		return nil, failure("fork", snap.Spec.SandboxName, paddockv1.ForkReasonChildMissing, "its outcome was not seen, and it has left no child")
	}
	return children, nil
}
