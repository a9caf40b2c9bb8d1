package client

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

// maxGenerations bounds the search for a fork's ancestor, since annotations can form a circle.
const maxGenerations = 1000

// point is a state that a sandbox can go back to. One field is set.
type point struct {
	checkpoint *paddockv1.CheckpointSelector
	snapshot   *paddockv1.SandboxSnapshot
	fork       *agentsv1.Sandbox
}

// parseCheckpoint reads a checkpoint's ID, a duration before now, or a time. It returns nil for any other text.
func parseCheckpoint(text string, now time.Time) *paddockv1.CheckpointSelector {
	if paddockv1.IsCheckpointID(text) {
		return &paddockv1.CheckpointSelector{ID: text}
	}
	at, err := time.Parse(time.RFC3339, text)
	if ago, durationErr := time.ParseDuration(text); durationErr == nil && ago >= 0 {
		at, err = now.Add(-ago), nil
	}
	if err != nil {
		return nil
	}
	return &paddockv1.CheckpointSelector{Time: new(metav1.NewMicroTime(at))}
}

// checkpointAt is parseCheckpoint for an option, which may be "".
func checkpointAt(text string) (*paddockv1.CheckpointSelector, error) {
	selector := parseCheckpoint(text, time.Now())
	if selector == nil && text != "" {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("%q is neither a checkpoint's ID nor a time, such as 5m or 2027-01-02T15:04:05Z", text))
	}
	return selector, nil
}

// findPoint reads text as a checkpoint or a time, or else as the name of one of a sandbox's snapshots or
// forks. "snapshot/NAME" and "fork/NAME" say which.
func (c *Client) findPoint(ctx context.Context, sb *agentsv1.Sandbox, text string) (p point, err error) {
	if p.checkpoint = parseCheckpoint(text, time.Now()); p.checkpoint != nil {
		return p, nil
	}
	kind, name, hasKind := strings.Cut(text, "/")
	if !hasKind {
		kind, name = "", text
	}
	if kind != "" && kind != "snapshot" && kind != "fork" || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return p, apierrors.NewBadRequest(fmt.Sprintf("%q is not a checkpoint's ID, a time such as 5m, or the name of a snapshot or a fork", text))
	}
	if kind != "fork" {
		if p.snapshot, err = c.findSnapshotOf(ctx, sb, name); err != nil {
			return p, err
		}
	}
	if kind != "snapshot" {
		if p.fork, err = c.findForkOf(ctx, sb, name); err != nil {
			return p, err
		}
	}
	switch {
	case p.snapshot != nil && p.fork != nil:
		return p, apierrors.NewBadRequest(fmt.Sprintf("%q names both a snapshot and a fork: write snapshot/%[1]s or fork/%[1]s", name))
	case p.snapshot == nil && p.fork == nil:
		missing := apierrors.NewNotFound(agentsv1.Resource("points"), name)
		missing.ErrStatus.Message = fmt.Sprintf("sandbox %q has no snapshot or fork named %q", sb.Name, name)
		return p, missing
	}
	return p, nil
}

// findSnapshotOf returns nil for another sandbox's snapshot, since a right to this one is no right to that.
func (c *Client) findSnapshotOf(ctx context.Context, sb *agentsv1.Sandbox, name string) (*paddockv1.SandboxSnapshot, error) {
	snap, err := kube.Find[paddockv1.SandboxSnapshot](ctx, c.kube, sb.Namespace, name)
	if snap == nil || !isSnapshotOf(snap, sb) {
		return nil, err
	}
	return snap, nil
}

// isSnapshotOf is true of a sandbox's own Named snapshots, and of the one that it was made from.
func isSnapshotOf(snap *paddockv1.SandboxSnapshot, sb *agentsv1.Sandbox) bool {
	isOrigin := sb.Status.Origin != nil && sb.Status.Origin.Snapshot == snap.Name && !sb.CreationTimestamp.Before(&snap.CreationTimestamp)
	return snap.Spec.Purpose == paddockv1.PurposeNamed && snap.Spec.Source != nil && (isOrigin || snap.Spec.Source.SandboxUID == sb.UID)
}

// findForkOf returns nil unless the name is that of a sandbox's fork, or of a fork of one.
func (c *Client) findForkOf(ctx context.Context, sb *agentsv1.Sandbox, name string) (*agentsv1.Sandbox, error) {
	fork, err := kube.Find[agentsv1.Sandbox](ctx, c.kube, sb.Namespace, name)
	for next, n := fork, 0; next != nil && n < maxGenerations; n++ {
		if isForkOf(next, sb) {
			return fork, nil
		} else if next.Status.Origin == nil || len(validation.IsDNS1123Subdomain(next.Status.Origin.Sandbox)) > 0 {
			break
		}
		child := next
		if next, err = kube.Find[agentsv1.Sandbox](ctx, c.kube, sb.Namespace, child.Status.Origin.Sandbox); next != nil && !isForkOf(child, next) {
			break
		}
	}
	return nil, err
}

// isForkOf is false of a fork of an earlier sandbox of that name.
func isForkOf(fork, sb *agentsv1.Sandbox) bool {
	return fork.Status.Origin != nil && fork.Status.Origin.Sandbox == sb.Name && !fork.CreationTimestamp.Before(&sb.CreationTimestamp)
}

// beginCopy makes a snapshot of a checkpoint of source, or with none of its present state, for the sake of
// an operation on owner. It does not wait for the capture. One that is not deleted goes by itself.
func (c *Client) beginCopy(ctx context.Context, owner, source *agentsv1.Sandbox, checkpoint *paddockv1.CheckpointSelector) (*paddockv1.SandboxSnapshot, error) {
	snap := &paddockv1.SandboxSnapshot{
		Namespace: source.Namespace, Name: snapshotName(source.Name, "point"),
		OwnerReferences: []metav1.OwnerReference{{APIVersion: agentsv1.GroupVersion.String(), Kind: "Sandbox", Name: owner.Name, UID: owner.UID}},
		Spec:            paddockv1.SandboxSnapshotSpec{SandboxName: source.Name, Purpose: paddockv1.PurposeRollback, Checkpoint: checkpoint},
	}
	return snap, c.kube.Create(ctx, snap)
}
