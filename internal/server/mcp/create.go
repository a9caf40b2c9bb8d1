package mcp

import (
	"context"
	"errors"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	paddock "paddock.dev/paddock/client"
)

const (
	defaultTTLSeconds = 60 * 60
	maxTTLSeconds     = 24 * 60 * 60
)

// leaseOf returns a lease that ends in a deletion only if the model has asked for one. It starts out
// as if it had just been renewed, so that the first use writes nothing.
func leaseOf(ttlSeconds int) (paddock.Lease, error) {
	seconds, err := within("ttl_seconds", ttlSeconds, defaultTTLSeconds, maxTTLSeconds)
	lease := time.Duration(seconds) * time.Second
	return paddock.Lease{Duration: lease, First: paddock.Padded(lease), Pause: ttlSeconds == 0}, err
}

type createInput struct {
	Name       string `json:"name,omitempty" jsonschema:"Lower-case letters, digits and hyphens. Default: a generated name"`
	Image      string `json:"image,omitempty" jsonschema:"A container image that has a shell, such as node:24"`
	Snapshot   string `json:"snapshot,omitempty" jsonschema:"A snapshot to start from, with its files and running processes. It excludes image"`
	TTLSeconds int    `json:"ttl_seconds,omitempty" jsonschema:"Delete the sandbox once it has gone unused for this long, up to 86400. Default: pause it after 3600"`
}

func (t tools) create(ctx context.Context, namespace string, in createInput) (sandboxView, error) {
	lease, err := leaseOf(in.TTLSeconds)
	if in.Name != "" {
		err = errors.Join(err, checkName("name", in.Name))
	}
	if err != nil {
		return sandboxView{}, err
	}
	opts := paddock.CreateOptions{Image: in.Image, Snapshot: in.Snapshot, Lease: lease}
	if in.Snapshot == "" {
		// Whatever the image, so that a key gets the same limits and network rules as through the E2B API.
		opts.Template = paddock.BaseTemplate
	} else if _, err := t.findSnapshot(ctx, namespace, in.Snapshot); err != nil {
		return sandboxView{}, err
	}
	sb, err := t.verbs.Create(ctx, client.ObjectKey{Namespace: namespace, Name: in.Name}, opts)
	if err != nil {
		return sandboxView{}, err
	}
	return viewOf(sb), nil
}
