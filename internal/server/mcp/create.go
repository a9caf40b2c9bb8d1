package mcp

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/controller/template"
	"paddock.dev/paddock/internal/server/e2b/base"
)

type createInput struct {
	Name       string `json:"name,omitempty" jsonschema:"Lower-case letters, digits and hyphens. Default: a generated name"`
	Image      string `json:"image,omitempty" jsonschema:"A container image that has a shell, such as node:24"`
	Snapshot   string `json:"snapshot,omitempty" jsonschema:"A snapshot to start from, with its files and running processes. It excludes image"`
	TTLSeconds int    `json:"ttl_seconds,omitempty" jsonschema:"Delete the sandbox once it has gone unused for this long, up to 86400. Default 3600"`
}

func (t tools) create(ctx context.Context, namespace string, in createInput) (sandboxView, error) {
	lease, err := leaseOf(in.TTLSeconds)
	if in.Name != "" {
		err = errors.Join(err, checkName("name", in.Name))
	}
	if err != nil {
		return sandboxView{}, err
	}
	start := t.fromBase
	if in.Snapshot != "" {
		start = t.fromSnapshot
	}
	sb, err := start(ctx, client.ObjectKey{Namespace: namespace, Name: in.Name}, paddock.CreateOptions{
		Image: in.Image, Snapshot: in.Snapshot,
		TTL: startingTTL(lease), Annotations: map[string]string{paddockv1.LeaseAnnotation: lease.String()},
	})
	if err != nil {
		return sandboxView{}, err
	}
	return t.beginLease(ctx, sb)
}

func (t tools) fromSnapshot(ctx context.Context, key client.ObjectKey, opts paddock.CreateOptions) (*agentsv1.Sandbox, error) {
	if _, err := t.findSnapshot(ctx, key.Namespace, opts.Snapshot); err != nil {
		return nil, err
	}
	return t.verbs.Create(ctx, key, opts)
}

// fromBase starts from the namespace's base template, whatever the image. So a key gets the same
// limits and network rules here as through the E2B API.
func (t tools) fromBase(ctx context.Context, key client.ObjectKey, opts paddock.CreateOptions) (*agentsv1.Sandbox, error) {
	from, err := base.Ensure(ctx, t.kube, key.Namespace)
	if err != nil {
		return nil, err
	}
	if err := template.EnsurePolicy(ctx, t.kube, from); err != nil {
		return nil, err
	}
	sb := template.NewSandbox(from)
	if sb.Name = key.Name; sb.Name == "" {
		sb.GenerateName = "sandbox-"
	}
	if opts.Image != "" {
		sb.Spec.PodTemplate.Spec.Containers[0].Image = opts.Image
	}
	sb.Annotations = labels.Merge(sb.Annotations, opts.Annotations)
	sb.Spec.Lifecycle = agentsv1.DeleteAt(time.Now().Add(opts.TTL))
	return t.verbs.Start(ctx, sb, nil)
}
