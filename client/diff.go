package client

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/nodeapi"
	"paddock.dev/paddock/internal/placement"
)

const compare = "compare"

// side is one of the two states of a diff: a snapshot, or else a checkpoint of a sandbox.
type side struct {
	snapshot   *paddockv1.SandboxSnapshot
	sandbox    *agentsv1.Sandbox
	checkpoint agentsv1.Point
}

func (s side) state() nodeapi.State {
	if s.snapshot != nil {
		return nodeapi.State{Snapshot: s.snapshot.Name}
	}
	return nodeapi.State{Sandbox: s.sandbox.Name, SandboxUID: s.sandbox.UID, Checkpoint: s.checkpoint.Name}
}

// Diff lists the files that differ between two points of a sandbox, or of two sandboxes. It compares root
// filesystems and emptyDirs on disk, and takes a checkpoint of a present state. It needs Paddock's server.
func (c *Client) Diff(ctx context.Context, key client.ObjectKey, opts agentsv1.SandboxDiffOptions) (*agentsv1.SandboxDiffResult, error) {
	if c.nodes == nil {
		result := &agentsv1.SandboxDiffResult{}
		return result, c.callServer(ctx, key, "diff", opts, result)
	}
	if opts.FromImage && opts.From != "" {
		return nil, apierrors.NewBadRequest("a diff is from either a point or the image")
	}
	to, err := c.findSide(ctx, client.ObjectKey{Namespace: key.Namespace, Name: cmp.Or(opts.ToSandbox, key.Name)}, opts.To)
	from := to
	if err == nil && !opts.FromImage {
		from, err = c.findSide(ctx, key, opts.From)
	}
	if err != nil {
		return nil, err
	}
	node, err := c.nodeFor(ctx, from, to)
	if err != nil {
		return nil, err
	}
	if from.snapshot == nil && from.checkpoint.NodeName != node {
		if from.snapshot, err = c.beginCopy(ctx, from.sandbox, from.sandbox, &paddockv1.CheckpointSelector{ID: from.checkpoint.Name}); err != nil {
			return nil, err
		}
		defer func(snap *paddockv1.SandboxSnapshot) { _ = c.deleteThis(ctx, snap, snap.UID) }(from.snapshot) // Otherwise it goes a little later.
	}
	for _, s := range []side{from, to} {
		if err := c.bring(ctx, key.Name, s.snapshot, node); err != nil {
			return nil, err
		}
	}
	result, err := c.nodes.Diff(ctx, node, key.Namespace, nodeapi.DiffRequest{
		From: from.state(), To: to.state(), FromImage: opts.FromImage, Path: opts.Path, Patch: opts.Patch,
	})
	if apierrors.IsBadRequest(err) {
		return nil, failure(compare, key.Name, paddockv1.SnapshotReasonSourceUnavailable, err.Error())
	}
	result.APIVersion, result.Kind = agentsv1.GroupVersion.String(), "SandboxDiffResult"
	return result, err
}

// findSide takes "" for a sandbox's present state.
func (c *Client) findSide(ctx context.Context, key client.ObjectKey, text string) (s side, err error) {
	if s.sandbox, err = c.get(ctx, key); err != nil {
		return s, err
	}
	if pending := paddockv1.PendingSnapshot(s.sandbox); text == "" && s.sandbox.Suspended() && pending != "" {
		s.snapshot = &paddockv1.SandboxSnapshot{}
		return s, c.kube.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: pending}, s.snapshot)
	} else if text == "" {
		s.checkpoint, err = c.Checkpoint(ctx, key)
		return s, err
	}
	p, err := c.findPoint(ctx, s.sandbox, text)
	switch s.snapshot = p.snapshot; {
	case err != nil:
	case p.fork != nil:
		return c.findSide(ctx, client.ObjectKeyFromObject(p.fork), "")
	case p.checkpoint != nil:
		s.checkpoint, err = c.FindCheckpoint(ctx, s.sandbox, *p.checkpoint)
	}
	return s, err
}

// nodeFor chooses where to compare: where a checkpoint is, or else where a snapshot is.
func (c *Client) nodeFor(ctx context.Context, from, to side) (string, error) {
	if node := cmp.Or(to.checkpoint.NodeName, from.checkpoint.NodeName); node != "" {
		return node, nil
	}
	nodes, err := placement.ListNodes(ctx, c.cached)
	if err != nil {
		return "", err
	}
	candidates := slices.Concat(to.snapshot.Status.Copies, from.snapshot.Status.Copies, nodes.Open(""))
	if i := slices.IndexFunc(candidates, nodes.IsReady); i >= 0 {
		return candidates[i], nil
	}
	return "", apierrors.NewServiceUnavailable("no Paddock node is ready")
}

// bring has a node fetch a snapshot, unless that is nil.
func (c *Client) bring(ctx context.Context, sandbox string, snap *paddockv1.SandboxSnapshot, node string) error {
	if snap == nil {
		return nil
	}
	snap, err := c.awaitCapture(ctx, compare, sandbox, snap)
	if err != nil || snap.AssignedTo(node) {
		return err
	}
	if err := placement.Assign(ctx, c.kube, snap, node); err != nil {
		return fmt.Errorf("sending snapshot %q to node %q: %w", snap.Name, node, err)
	}
	return nil
}
