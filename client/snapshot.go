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
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

// Snapshot captures a running or paused sandbox, which stays so, and returns once the snapshot is
// on disk. A snapshot that fails is deleted, so that its name is free again.
func (c *Client) Snapshot(ctx context.Context, key client.ObjectKey, opts agentsv1.SandboxSnapshotOptions) (*agentsv1.SandboxSnapshotResult, error) {
	name := cmp.Or(opts.Name, snapshotName(key.Name, "snap"))
	if faults := validation.IsDNS1123Subdomain(name); len(faults) > 0 {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("%q cannot name a snapshot: %s", name, strings.Join(faults, "; ")))
	}
	snap, err := c.capture(ctx, key, name, paddockv1.SandboxSnapshotSpec{Purpose: paddockv1.PurposeNamed},
		func(snap *paddockv1.SandboxSnapshot) bool { return snap.Outcome() != nil })
	if err != nil {
		return nil, err
	}
	if outcome := snap.Outcome(); snap.Failed() {
		err := failure("snapshot", key.Name, outcome.Reason, outcome.Message)
		if undoErr := client.IgnoreNotFound(c.kube.Delete(ctx, snap, client.Preconditions{UID: &snap.UID})); undoErr != nil {
			return nil, errors.Join(err, fmt.Errorf("deleting snapshot %q again: %w", name, undoErr))
		}
		return nil, err
	}
	return &agentsv1.SandboxSnapshotResult{
		TypeMeta:          typeMeta("SandboxSnapshotResult"),
		SnapshotID:        snap.Name,
		Name:              opts.Name,
		NodeName:          snap.Spec.Source.NodeName,
		CreationTimestamp: ptr.Deref(snap.Status.CapturedAt, snap.CreationTimestamp),
	}, nil
}

// capture creates a snapshot of a sandbox, and returns it once it has ended.
func (c *Client) capture(ctx context.Context, key client.ObjectKey, name string, spec paddockv1.SandboxSnapshotSpec,
	ended func(*paddockv1.SandboxSnapshot) bool,
) (*paddockv1.SandboxSnapshot, error) {
	if _, err := c.get(ctx, key); err != nil {
		return nil, err
	}
	spec.SandboxName = key.Name
	snap := &paddockv1.SandboxSnapshot{Namespace: key.Namespace, Name: name, Spec: spec}
	if err := c.kube.Create(ctx, snap); err != nil {
		return nil, err
	}
	return kube.Wait(ctx, c.kube, snap, func(snap *paddockv1.SandboxSnapshot) (bool, error) { return ended(snap), nil })
}

func typeMeta(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: agentsv1.GroupVersion.String(), Kind: kind}
}
