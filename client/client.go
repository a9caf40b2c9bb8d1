// Package client is what can be done to a sandbox, for every interface that offers it.
//
// A verb stores its intent in an object and watches for the outcome, so the controllers finish
// what a caller that dies has begun. It returns when its result is usable. It needs rights only
// in the sandbox's namespace. A failure is a Kubernetes StatusError that names the cause.
package client

import (
	"context"

	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

// Client carries out verbs with the rights of the Kubernetes client that it was given.
type Client struct {
	kube client.WithWatch
}

// New returns a Client. c must not read from a cache: see kube.NewClient.
func New(c client.WithWatch) *Client {
	return &Client{kube: c}
}

func (c *Client) get(ctx context.Context, key client.ObjectKey) (*agentsv1.Sandbox, error) {
	sb := &agentsv1.Sandbox{}
	return sb, c.kube.Get(ctx, key, sb)
}

// await is kube.Wait, but also ends when a deletion begins. A finalizer can keep the object for
// long after that, and no controller acts on it any more.
func (c *Client) await(ctx context.Context, sb *agentsv1.Sandbox, done func(*agentsv1.Sandbox) (bool, error)) (*agentsv1.Sandbox, error) {
	return kube.Wait(ctx, c.kube, sb, func(sb *agentsv1.Sandbox) (bool, error) {
		if sb.DeletionTimestamp != nil {
			return false, beingDeleted(sb)
		}
		return done(sb)
	})
}

// setMode fails with a conflict if the Sandbox has changed since it was read. An empty snapshot
// leaves whatever is pending.
func (c *Client) setMode(ctx context.Context, sb *agentsv1.Sandbox, mode agentsv1.SandboxOperatingMode, snapshot string) error {
	patch := client.MergeFromWithOptions(sb.DeepCopy(), client.MergeFromWithOptimisticLock{})
	sb.Spec.OperatingMode = mode
	if snapshot != "" {
		paddockv1.SetPendingSnapshot(sb, snapshot)
	}
	return c.kube.Patch(ctx, sb, patch)
}

func snapshotName(sandbox, kind string) string {
	return kube.DeriveName(sandbox, kind+"-"+rand.String(10))
}

func suspended(sb *agentsv1.Sandbox) bool {
	return sb.Spec.OperatingMode == agentsv1.SandboxOperatingModeSuspended
}
