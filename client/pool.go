package client

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/template"
)

// memberPage is how many members a Client without a cache reads before it starts a sandbox cold.
const memberPage = 64

// take turns a Ready member of one of t's pools into want, with one write and no claim. It returns
// nil if there is none. It finds them by their labels, and so needs no right to read pools.
func (c *Client) take(ctx context.Context, t *extv1.SandboxTemplate, want *agentsv1.Sandbox) (*agentsv1.Sandbox, error) {
	reader, opts := c.informers, []client.ListOption{client.InNamespace(t.Namespace), client.UnsafeDisableDeepCopy, client.MatchingLabels{
		agentsv1.SandboxTemplateRefHashLabel: kube.NameHash(t.Name), agentsv1.SandboxTemplateHashLabel: template.Revision(t),
	}}
	if reader == nil {
		reader, opts = c.kube, append(opts, client.Limit(memberPage))
	}
	var members agentsv1.SandboxList
	if err := reader.List(ctx, &members, opts...); err != nil {
		return nil, fmt.Errorf("listing the members of pools: %w", err)
	}
	for _, i := range rand.Perm(len(members.Items)) { // So that other processes mostly try other members.
		if sb, err := c.takeMember(ctx, &members.Items[i], want); sb != nil || err != nil {
			return sb, err
		}
	}
	return nil, nil
}

// takeMember returns nil if the member cannot be taken, or someone else is first.
func (c *Client) takeMember(ctx context.Context, member, want *agentsv1.Sandbox) (*agentsv1.Sandbox, error) {
	if owner := metav1.GetControllerOfNoCopy(member); owner == nil || owner.Kind != "SandboxWarmPool" || !template.IsReady(member) || !template.Offered(member) {
		return nil, nil
	}
	if _, busy := c.taking.LoadOrStore(member.UID, nil); busy {
		return nil, nil
	}
	defer c.taking.Delete(member.UID)
	sb := member.DeepCopy()
	template.Release(sb)
	delete(sb.Labels, agentsv1.SandboxTemplateRefHashLabel) // An edit may have removed it from want.
	sb.Labels, sb.Annotations = labels.Merge(want.Labels, sb.Labels), labels.Merge(sb.Annotations, want.Annotations)
	sb.OwnerReferences, sb.Spec.PodTemplate.ObjectMeta, sb.Spec.ShutdownTime = want.OwnerReferences, want.Spec.PodTemplate.ObjectMeta, want.Spec.ShutdownTime
	sb.Spec.ShutdownPolicy = cmp.Or(want.Spec.ShutdownPolicy, sb.Spec.ShutdownPolicy)
	if err := c.kube.Patch(ctx, sb, client.MergeFromWithOptions(member, client.MergeFromWithOptimisticLock{})); err != nil {
		return nil, kube.IgnoreOutdated(fmt.Errorf("taking %q from its pool: %w", member.Name, err))
	}
	return sb, nil
}

// CreatePool creates a pool of an existing template. WaitPool waits for its members.
func (c *Client) CreatePool(ctx context.Context, key client.ObjectKey, templateName string, size int32) (*extv1.SandboxWarmPool, error) {
	if _, err := c.template(ctx, client.ObjectKey{Namespace: key.Namespace, Name: templateName}); err != nil {
		return nil, err
	}
	pool := &extv1.SandboxWarmPool{
		Namespace: key.Namespace, Name: key.Name,
		Spec: extv1.SandboxWarmPoolSpec{Replicas: &size, TemplateRef: extv1.SandboxTemplateRef{Name: templateName}},
	}
	return pool, c.kube.Create(ctx, pool)
}

// ScalePool sets the size of a pool. WaitPool waits for its members.
func (c *Client) ScalePool(ctx context.Context, key client.ObjectKey, size int32) (*extv1.SandboxWarmPool, error) {
	pool := &extv1.SandboxWarmPool{Namespace: key.Namespace, Name: key.Name}
	return pool, c.kube.Patch(ctx, pool, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, size)))
}

// WaitPool returns the pool once it has just as many Ready members as it should, or a NotReadyError
// as soon as something stands in the way. progress, if not nil, sees each status until then.
func (c *Client) WaitPool(ctx context.Context, pool *extv1.SandboxWarmPool, progress func(*extv1.SandboxWarmPool)) (*extv1.SandboxWarmPool, error) {
	return kube.Wait(ctx, c.kube, pool, func(pool *extv1.SandboxWarmPool) (bool, error) {
		switch ready := meta.FindStatusCondition(pool.Status.Conditions, extv1.PoolConditionReady); {
		case ready == nil || ready.ObservedGeneration != pool.Generation:
		case ready.Reason == extv1.PoolReasonFull:
			return true, nil
		case ready.Reason != extv1.PoolReasonScaling:
			return false, fmt.Errorf("pool %q is not full, and keeps trying: %w", pool.Name, &NotReadyError{ready.Reason, ready.Message})
		case progress != nil:
			progress(pool)
		}
		return false, nil
	})
}

// DeletePool deletes a pool. Its members follow, and the Sandboxes that were taken from it stay.
func (c *Client) DeletePool(ctx context.Context, key client.ObjectKey) error {
	return c.kube.Delete(ctx, &extv1.SandboxWarmPool{Namespace: key.Namespace, Name: key.Name})
}

// NewClaim returns a claim on a pool, with a name to be generated, for the caller to add to and
// pass to Claim.
func NewClaim(pool client.ObjectKey) *extv1.SandboxClaim {
	return &extv1.SandboxClaim{
		Namespace: pool.Namespace, GenerateName: pool.Name + "-",
		Spec: extv1.SandboxClaimSpec{WarmPoolRef: extv1.SandboxWarmPoolRef{Name: pool.Name}},
	}
}

// Claim creates a claim and returns it once it is Ready, when its status names the Sandbox. As soon
// as something stands in the way, it deletes the claim and returns a NotReadyError.
func (c *Client) Claim(ctx context.Context, claim *extv1.SandboxClaim) (*extv1.SandboxClaim, error) {
	await := func() (*extv1.SandboxClaim, error) {
		return kube.Wait(ctx, c.kube, claim, func(claim *extv1.SandboxClaim) (bool, error) {
			ready, obstacle := claim.Outcome()
			if obstacle != nil {
				return false, fmt.Errorf("cannot claim from pool %q: %w", claim.Spec.WarmPoolRef.Name, &NotReadyError{obstacle.Reason, obstacle.Message})
			}
			return ready, nil
		})
	}
	return kube.CreateOrUndo(ctx, c.kube, claim, await, func(ctx context.Context, made *extv1.SandboxClaim) error {
		return c.deleteThis(ctx, made, made.UID)
	})
}

// NotReadyError says why waiting will not make a claim or a pool Ready.
type NotReadyError struct {
	// Reason and Message are those of the object's condition.
	Reason, Message string
}

func (e *NotReadyError) Error() string { return e.Reason + ": " + e.Message }
