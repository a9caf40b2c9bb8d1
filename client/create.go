package client

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

// CreateOptions describes a new sandbox. The zero value is an idle sandbox on the base image.
type CreateOptions struct {
	// Snapshot names a SandboxSnapshot to start from. It excludes Image, Command, Env and Resources.
	Snapshot string

	// Image defaults to the base image.
	Image string
	// Command runs once, and the sandbox ends with it. Without one, the sandbox idles. Its words
	// and the values of Env are taken literally.
	Command   []string
	Env       []corev1.EnvVar
	Resources corev1.ResourceRequirements

	// Labels and Annotations go on the Sandbox.
	Labels, Annotations map[string]string
	// TTL is how long until the sandbox is deleted. Zero means never.
	TTL time.Duration
	// Progress may be nil.
	Progress Progress
}

// Create makes a sandbox and returns it once a command can run in it. If it fails, it deletes
// what it made. An empty name is replaced by a generated one.
func (c *Client) Create(ctx context.Context, key client.ObjectKey, opts CreateOptions) (*agentsv1.Sandbox, error) {
	sb, err := c.draft(ctx, key, opts)
	if err != nil {
		return nil, err
	}
	return c.Start(ctx, sb, opts.Progress)
}

// Start is Create for a Sandbox that the caller has drafted. progress may be nil.
func (c *Client) Start(ctx context.Context, sb *agentsv1.Sandbox, progress Progress) (*agentsv1.Sandbox, error) {
	return kube.CreateOrUndo(ctx, c.kube, sb, func() (*agentsv1.Sandbox, error) { return c.awaitReady(ctx, "start", sb, progress) }, c.delete)
}

func (c *Client) draft(ctx context.Context, key client.ObjectKey, opts CreateOptions) (*agentsv1.Sandbox, error) {
	if opts.TTL < 0 {
		return nil, apierrors.NewBadRequest("the time to live must not be negative")
	}
	sb := &agentsv1.Sandbox{Spec: agentsv1.SandboxSpec{SandboxBlueprint: blueprint(opts)}}
	if opts.Snapshot != "" {
		snap, err := c.startingPoint(ctx, key.Namespace, opts)
		if err != nil {
			return nil, err
		}
		sb = snap.NewSandbox()
	}
	sb.Namespace, sb.Name = key.Namespace, key.Name
	if sb.Name == "" {
		sb.GenerateName = "sandbox-"
	}
	sb.Labels = labels.Merge(sb.Labels, opts.Labels)
	sb.Annotations = labels.Merge(opts.Annotations, sb.Annotations)
	if opts.TTL > 0 {
		sb.Spec.Lifecycle = agentsv1.DeleteAt(time.Now().Add(opts.TTL))
	}
	return sb, nil
}

func (c *Client) startingPoint(ctx context.Context, namespace string, opts CreateOptions) (*paddockv1.SandboxSnapshot, error) {
	if opts.Image != "" || len(opts.Command)+len(opts.Env)+len(opts.Resources.Limits)+len(opts.Resources.Requests) > 0 {
		return nil, apierrors.NewBadRequest("a sandbox that starts from a snapshot takes its image, command, environment and resources from it")
	}
	snap := &paddockv1.SandboxSnapshot{Namespace: namespace, Name: opts.Snapshot}
	if err := c.kube.Get(ctx, client.ObjectKeyFromObject(snap), snap); err != nil {
		return nil, err
	}
	if snap.Spec.Purpose != paddockv1.PurposeNamed {
		return nil, apierrors.NewBadRequest(fmt.Sprintf(
			"snapshot %q has purpose %s and may go at any time: take a snapshot of sandbox %q instead",
			snap.Name, snap.Spec.Purpose, snap.Spec.SandboxName))
	}
	return kube.Wait(ctx, c.kube, snap, func(snap *paddockv1.SandboxSnapshot) (bool, error) {
		if snap.Failed() {
			return false, failure("restore", snap.Spec.SandboxName, agentsv1.SandboxReasonSnapshotFailed,
				fmt.Sprintf("snapshot %q failed: %s", snap.Name, snap.Outcome().Message))
		}
		return snap.Spec.Source != nil && snap.Spec.Source.Origin != nil, nil
	})
}
