package mcp

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/kube"
)

const maxForks = 32

type sandboxInput struct {
	Sandbox string `json:"sandbox" jsonschema:"The sandbox's name"`
}

type sandboxView struct {
	Sandbox       string                `json:"sandbox" jsonschema:"Its name, which the other tools take"`
	State         agentsv1.SandboxPhase `json:"state" jsonschema:"Commands can run in one that is Running. One that is Paused needs resume"`
	Reason        string                `json:"reason,omitempty" jsonschema:"Why it is in that state"`
	ForkedFrom    string                `json:"forked_from,omitempty"`
	ExpiresAt     string                `json:"expires_at,omitempty" jsonschema:"When it expires unless it is used before then"`
	PolicyMissing string                `json:"network_policy_missing,omitempty" jsonschema:"Why its network is closed until an administrator writes a policy"`
	lossNotice
}

func viewOf(sb *agentsv1.Sandbox) sandboxView {
	view := sandboxView{Sandbox: sb.Name, ForkedFrom: ptr.Deref(sb.Status.Origin, agentsv1.Origin{}).Sandbox, lossNotice: noticeOf(sb)}
	view.State, view.Reason = sb.Phase(), sb.Status.Message
	view.PolicyMissing = sb.MissingPolicy()
	if end := paddock.EndOf(sb, time.Now()); end != nil {
		view.ExpiresAt = end.UTC().Format(time.RFC3339)
	}
	return view
}

// viewed is viewOf for the results of a call.
func viewed(sb *agentsv1.Sandbox, err error) (sandboxView, error) {
	if err != nil {
		return sandboxView{}, err
	}
	return viewOf(sb), nil
}

// find returns a sandbox, unless it is one that Paddock keeps for itself.
func (t tools) find(ctx context.Context, namespace, name string) (*agentsv1.Sandbox, error) {
	if err := checkName("sandbox", name); err != nil {
		return nil, err
	}
	sb, err := kube.Find[agentsv1.Sandbox](ctx, t.kube, namespace, name)
	if err == nil && (sb == nil || paddock.IsInternal(sb)) {
		return nil, fmt.Errorf("there is no sandbox %q, which may have expired: call list to see those that exist, or create", name)
	}
	return sb, err
}

// use finds a sandbox, and renews its lease for a use that takes at most that long.
func (t tools) use(ctx context.Context, namespace, name string, takes time.Duration) (*agentsv1.Sandbox, error) {
	sb, err := t.find(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	return t.verbs.Renew(ctx, sb, takes)
}

func (t tools) pause(ctx context.Context, namespace string, in sandboxInput) (sandboxView, error) {
	sb, err := t.find(ctx, namespace, in.Sandbox)
	if err != nil {
		return sandboxView{}, err
	}
	if err := t.verbs.Pause(ctx, client.ObjectKeyFromObject(sb)); err != nil {
		return sandboxView{}, err
	}
	return viewed(t.find(ctx, namespace, in.Sandbox))
}

func (t tools) resume(ctx context.Context, namespace string, in sandboxInput) (sandboxView, error) {
	sb, err := t.find(ctx, namespace, in.Sandbox)
	if err != nil {
		return sandboxView{}, err
	}
	return viewed(t.verbs.Resume(ctx, client.ObjectKeyFromObject(sb)))
}

type forkInput struct {
	sandboxInput
	Count      int    `json:"count,omitempty" jsonschema:"How many copies, up to 32. Default 1"`
	TTLSeconds int    `json:"ttl_seconds,omitempty" jsonschema:"Delete each copy once it has gone unused for this long, up to 86400. Default: pause it after 3600"`
	At         string `json:"at,omitempty" jsonschema:"A checkpoint from history, or a time ago such as 5m. Default: the present state"`
}

type forkOutput struct {
	Sandboxes []sandboxView `json:"sandboxes" jsonschema:"The copies"`
}

func (t tools) fork(ctx context.Context, namespace string, in forkInput) (out forkOutput, err error) {
	count, err := within("count", in.Count, 1, maxForks)
	if err != nil {
		return out, err
	}
	lease, err := leaseOf(in.TTLSeconds)
	if err != nil {
		return out, err
	}
	sb, err := t.use(ctx, namespace, in.Sandbox, 0)
	if err != nil {
		return out, err
	}
	opts := paddock.ForkOptions{Count: int32(count), Lease: lease.Duration, FirstLease: min(lease.First, paddockv1.MaxForkLease), At: in.At}
	if lease.Pause {
		opts.OnExpiry = paddockv1.ForkExpiryPause
	}
	children, err := t.verbs.Fork(ctx, client.ObjectKeyFromObject(sb), opts)
	if err != nil {
		return out, err
	}
	for _, child := range children {
		copied, err := t.verbs.Get(ctx, client.ObjectKey{Namespace: namespace, Name: child.SandboxID})
		if err != nil {
			return out, fmt.Errorf("the copies were made, and list shows them, but %q cannot be read: %w", child.SandboxID, err)
		}
		out.Sandboxes = append(out.Sandboxes, viewOf(copied))
	}
	return out, nil
}

type deleteOutput struct {
	Deleted string `json:"deleted" jsonschema:"The name of what is now gone"`
}

func (t tools) delete(ctx context.Context, namespace string, in sandboxInput) (deleteOutput, error) {
	sb, err := t.find(ctx, namespace, in.Sandbox)
	if err != nil {
		return deleteOutput{}, err
	}
	return deleteOutput{sb.Name}, client.IgnoreNotFound(t.verbs.Delete(ctx, client.ObjectKeyFromObject(sb)))
}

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
	return viewed(t.verbs.Create(ctx, client.ObjectKey{Namespace: namespace, Name: in.Name}, opts))
}

// lossNotice is part of every result about a sandbox. The tools keep no state, so they cannot know
// whether a model has seen it before.
type lossNotice struct {
	StateLost string `json:"state_lost,omitempty" jsonschema:"What the sandbox lost unexpectedly, and when. Work from before that time, or since the time that it went back to, may have to be done again"`
}

func noticeOf(sb *agentsv1.Sandbox) lossNotice { return lossNotice{sb.Loss().String()} }

// addTo adds the loss to an error, which has no result to carry it.
func (n lossNotice) addTo(err error) error {
	if err == nil || n.StateLost == "" {
		return err
	}
	return fmt.Errorf("%w. The sandbox %s", err, n.StateLost)
}
