package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

// SnapshotOptions describes a new snapshot. All of it is stored before the capture begins.
type SnapshotOptions struct {
	// Name defaults to one that is made from the sandbox's.
	Name                string
	Labels, Annotations map[string]string
	// Owners take the snapshot with them when they are deleted.
	Owners []metav1.OwnerReference
	// At is a checkpoint's ID or a time, as in RollbackOptions, to keep in place of the present state.
	At string
	// FilesOnly leaves out the memory.
	FilesOnly bool
}

// Snapshot captures a running or paused sandbox, which stays so, and returns once the snapshot is
// on disk. A snapshot that fails is deleted, so that its name is free again.
func (c *Client) Snapshot(ctx context.Context, key client.ObjectKey, opts SnapshotOptions) (*paddockv1.SandboxSnapshot, error) {
	snap := &paddockv1.SandboxSnapshot{
		Name: cmp.Or(opts.Name, snapshotName(key.Name, "snap")), Labels: opts.Labels, Annotations: opts.Annotations, OwnerReferences: opts.Owners,
		Spec: paddockv1.SandboxSnapshotSpec{Purpose: paddockv1.PurposeNamed, FilesOnly: opts.FilesOnly},
	}
	if faults := validation.IsDNS1123Subdomain(snap.Name); len(faults) > 0 {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("%q cannot name a snapshot: %s", snap.Name, strings.Join(faults, "; ")))
	}
	if err := c.beginCapture(ctx, key, opts.At, snap); err != nil {
		return nil, err
	}
	snap, err := kube.Wait(ctx, c.kube, snap, func(snap *paddockv1.SandboxSnapshot) (bool, error) { return snap.Outcome() != nil, nil })
	if err != nil {
		return nil, err
	}
	if outcome := snap.Outcome(); snap.Failed() {
		err := failure("snapshot", key.Name, outcome.Reason, outcome.Message)
		if undoErr := c.deleteThis(ctx, snap, snap.UID); undoErr != nil {
			err = errors.Join(err, fmt.Errorf("deleting snapshot %q again: %w", snap.Name, undoErr))
		}
		return nil, err
	}
	return snap, nil
}

// beginCapture stores snap as a snapshot of a sandbox, which must exist.
func (c *Client) beginCapture(ctx context.Context, key client.ObjectKey, at string, snap *paddockv1.SandboxSnapshot) (err error) {
	if snap.Spec.Checkpoint, err = checkpointAt(at); err != nil {
		return err
	}
	if _, err := c.get(ctx, key); err != nil {
		return err
	}
	snap.Namespace, snap.Spec.SandboxName = key.Namespace, key.Name
	return c.kube.Create(ctx, snap)
}

// awaitSnapshot returns a Named snapshot to start from, once it is usable. It then has an origin.
func (c *Client) awaitSnapshot(ctx context.Context, key client.ObjectKey, usable func(*paddockv1.SandboxSnapshot) bool) (*paddockv1.SandboxSnapshot, error) {
	snap := &paddockv1.SandboxSnapshot{}
	if err := c.read(ctx, key, snap); err != nil {
		return nil, err
	}
	if snap.Spec.Purpose != paddockv1.PurposeNamed {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("snapshot %q has purpose %s and may go at any time: take a Named snapshot of sandbox %q instead",
			snap.Name, snap.Spec.Purpose, snap.Spec.SandboxName))
	}
	return kube.Wait(ctx, c.kube, snap, func(snap *paddockv1.SandboxSnapshot) (bool, error) {
		switch {
		case snap.Failed():
			return false, failure("restore", snap.Spec.SandboxName, agentsv1.SandboxReasonSnapshotFailed,
				fmt.Sprintf("snapshot %q failed: %s", snap.Name, snap.Outcome().Message))
		case usable(snap) && (snap.Spec.Source == nil || snap.Spec.Source.Origin == nil):
			return false, apierrors.NewBadRequest(fmt.Sprintf("nothing can start from snapshot %q, which has no origin", snap.Name))
		}
		return usable(snap), nil
	})
}

// DeleteSnapshot deletes a Named snapshot, and returns once it is gone. Sandboxes that have started from it stay.
func (c *Client) DeleteSnapshot(ctx context.Context, key client.ObjectKey) error {
	snap := &paddockv1.SandboxSnapshot{}
	if err := c.kube.Get(ctx, key, snap); err != nil {
		return err
	}
	if snap.Spec.Purpose != paddockv1.PurposeNamed {
		return apierrors.NewBadRequest(fmt.Sprintf("snapshot %q belongs to an operation on sandbox %q, and goes by itself once no sandbox needs it",
			snap.Name, snap.Spec.SandboxName))
	}
	if err := c.deleteThis(ctx, snap, snap.UID); err != nil || len(snap.Finalizers) == 0 {
		return err
	}
	return kube.WaitGone(ctx, c.kube, snap)
}
