package placement

import (
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// DependsOn reports whether the snapshot would be at risk without a node: that node has it, and
// neither the bucket nor another node that is Ready and uncordoned does.
func (nodes Nodes) DependsOn(snap *paddockv1.SandboxSnapshot, node string) bool {
	if !snap.AssignedTo(node) || snap.Failed() || snap.Status.UploadedAt != nil {
		return false
	}
	return (snap.HeldBy(node) || snap.Spec.Source.NodeName == node) && !slices.ContainsFunc(nodes.Open(node), snap.HeldBy)
}

// Evacuate assigns a snapshot that depends on a node to another, unless one is fetching it or none is
// open. It does not wait. c needs the rights of Paddock's server.
func (nodes Nodes) Evacuate(ctx context.Context, c client.Writer, snap *paddockv1.SandboxSnapshot, node string) error {
	open := nodes.Open(node)
	if !nodes.DependsOn(snap, node) || len(open) == 0 || slices.ContainsFunc(open, snap.AssignedTo) {
		return nil
	}
	return Assign(ctx, c, snap, pick(open, string(snap.UID)))
}

// Assign tells a node to keep a copy of a snapshot, unless that has been deleted. It leaves snap as it is.
func Assign(ctx context.Context, c client.Writer, snap *paddockv1.SandboxSnapshot, node string) error {
	assigned := snap.DeepCopy()
	assigned.AssignTo(node)
	before := snap.DeepCopy()
	before.UID = "" // The patch then carries the UID, so it fails on another snapshot of that name.
	if err := c.Patch(ctx, assigned, client.MergeFrom(before)); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("assigning snapshot %q to node %q: %w", snap.Name, node, err)
	}
	return nil
}
