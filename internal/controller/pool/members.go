// Package pool keeps each SandboxWarmPool stocked with started Sandboxes, its members.
package pool

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/template"
)

// controllerField indexes Sandboxes by the UID of their controller. Setup registers it.
const controllerField = "sandbox.controllerUID"

func controllerUID(sb *agentsv1.Sandbox) string {
	if owner := metav1.GetControllerOfNoCopy(sb); owner != nil {
		return string(owner.UID)
	}
	return ""
}

// OwnedBy returns the Sandboxes that a pool or a claim controls, from the cache of a manager that
// has been through Setup. They share memory with that cache: copy one before changing it.
func OwnedBy(ctx context.Context, cache client.Reader, owner client.Object) ([]*agentsv1.Sandbox, error) {
	var list agentsv1.SandboxList
	err := cache.List(ctx, &list, client.InNamespace(owner.GetNamespace()),
		client.MatchingFields{controllerField: string(owner.GetUID())}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, fmt.Errorf("listing the Sandboxes of %q: %w", owner.GetName(), err)
	}
	owned := make([]*agentsv1.Sandbox, len(list.Items))
	for i := range list.Items {
		owned[i] = &list.Items[i]
	}
	return owned, nil
}

// Offers returns those of p's members that a claim may take, now or once they have started.
func Offers(p *extv1.SandboxWarmPool, t *extv1.SandboxTemplate, members []*agentsv1.Sandbox) []*agentsv1.Sandbox {
	outdated := func(*agentsv1.Sandbox) bool { return false }
	if recreates(p) {
		outdated = template.StaleFor(t)
	}
	offers := make([]*agentsv1.Sandbox, 0, len(members))
	for _, sb := range members {
		if template.Offered(sb) && !outdated(sb) {
			offers = append(offers, sb)
		}
	}
	return offers
}

func newMember(p *extv1.SandboxWarmPool, t *extv1.SandboxTemplate) *agentsv1.Sandbox {
	sb := template.NewSandbox(t)
	sb.GenerateName = p.Name + "-"
	sb.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(p, extv1.GroupVersion.WithKind("SandboxWarmPool"))}
	sb.Labels[agentsv1.SandboxWarmPoolLabel] = kube.NameHash(p.Name)
	sb.Labels[agentsv1.SandboxLaunchTypeLabel] = agentsv1.SandboxLaunchTypeWarm
	sb.Labels[agentsv1.SandboxTemplateHashLabel] = template.Revision(t)
	sb.Labels[agentsv1.CreatedByLabel] = "controller"
	return sb
}

func recreates(p *extv1.SandboxWarmPool) bool {
	return p.Spec.UpdateStrategy != nil && p.Spec.UpdateStrategy.Type == extv1.RecreateSandboxWarmPoolUpdateStrategyType
}
