package mcp

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/kube"
)

type snapshotInput struct {
	sandboxInput
	Name string `json:"name,omitempty" jsonschema:"The snapshot's name, of lower-case letters, digits and hyphens. Default: a generated name"`
	At   string `json:"at,omitempty" jsonschema:"A checkpoint from history, or a time ago such as 5m. Default: the present state"`
}

type snapshotRef struct {
	Snapshot string `json:"snapshot" jsonschema:"The snapshot's name"`
}

func (t tools) snapshot(ctx context.Context, namespace string, in snapshotInput) (snapshotRef, error) {
	sb, err := t.use(ctx, namespace, in.Sandbox, 0)
	if err != nil {
		return snapshotRef{}, err
	}
	taken, err := t.verbs.Snapshot(ctx, client.ObjectKeyFromObject(sb), paddock.SnapshotOptions{Name: in.Name, At: in.At})
	if err != nil {
		return snapshotRef{}, err
	}
	return snapshotRef{taken.Name}, nil
}

func (t tools) deleteSnapshot(ctx context.Context, namespace string, in snapshotRef) (deleteOutput, error) {
	snap, err := t.findSnapshot(ctx, namespace, in.Snapshot)
	if err != nil {
		return deleteOutput{}, err
	}
	return deleteOutput{snap.Name}, t.verbs.DeleteSnapshot(ctx, client.ObjectKeyFromObject(snap))
}

func (t tools) findSnapshot(ctx context.Context, namespace, name string) (*paddockv1.SandboxSnapshot, error) {
	if err := checkName("snapshot", name); err != nil {
		return nil, err
	}
	snap, err := kube.Find[paddockv1.SandboxSnapshot](ctx, t.kube, namespace, name)
	if err == nil && (snap == nil || !offered(snap)) {
		return nil, fmt.Errorf("there is no snapshot %q: call list_snapshots to see those that exist", name)
	}
	return snap, err
}

// offered leaves out the snapshots that a pause, a fork or a built template depends on.
func offered(snap *paddockv1.SandboxSnapshot) bool {
	return snap.Spec.Purpose == paddockv1.PurposeNamed && snap.Labels[paddockv1.BuildTemplateLabel] == ""
}
