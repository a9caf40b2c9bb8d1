package base

import (
	"context"
	"fmt"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/confinement"
	"paddock.dev/paddock/internal/controller/template"
)

// egressLimited reports whether t, which is about to be made, would undo a limit by allowing the
// internet. Any holder of a key can have it made, and they have no right to that.
func egressLimited(ctx context.Context, c client.Reader, t *extv1.SandboxTemplate) (bool, error) {
	var policies networkingv1.NetworkPolicyList
	var sandboxes agentsv1.SandboxList
	var snapshots paddockv1.SandboxSnapshotList
	for _, list := range []client.ObjectList{&policies, &sandboxes, &snapshots} {
		if err := c.List(ctx, list, client.InNamespace(t.Namespace), client.UnsafeDisableDeepCopy); err != nil {
			return false, fmt.Errorf("finding out how its namespace is confined: %w", err)
		}
	}
	var records []*agentsv1.Confinement
	for i := range sandboxes.Items {
		records = append(records, sandboxes.Items[i].Status.Confinement)
	}
	for i := range snapshots.Items {
		records = append(records, snapshots.Items[i].Confinement())
	}
	return limits(t, policies.Items, records), nil
}

// limits reports whether someone else's egress policy selects t's sandboxes, or a deleted template
// of its name kept a sandbox or a snapshot's source from the internet.
func limits(t *extv1.SandboxTemplate, policies []networkingv1.NetworkPolicy, records []*agentsv1.Confinement) bool {
	own := template.PolicyName(t)
	selecting := confinement.View{Policies: policies}.Selecting(confinement.PodLabels(template.NewSandbox(t)), confinement.Egress)
	return slices.ContainsFunc(selecting, func(p *networkingv1.NetworkPolicy) bool { return p.Name != own }) ||
		slices.ContainsFunc(records, func(c *agentsv1.Confinement) bool {
			return c != nil && c.Egress != nil && !c.Egress.Internet && slices.Contains(c.Egress.Policies, own)
		})
}
