package confinement

import (
	"context"
	"fmt"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	"paddock.dev/paddock/internal/template"
)

// Inherit makes a template's Sandboxes as confined as source is. The template gets the rules of the
// policies that select source and would not select them. It fails if source's policies are missing.
func Inherit(ctx context.Context, reader client.Reader, t *extv1.SandboxTemplate, source *agentsv1.Sandbox) error {
	v, err := Observe(ctx, reader, source, nil)
	if err != nil {
		return err
	}
	if refusal := v.inherit(t, source); refusal != nil {
		return apierrors.NewBadRequest(fmt.Sprintf("template %q cannot be as confined as its source: %s", t.Name, refusal.Message))
	}
	return nil
}

func (v View) inherit(t *extv1.SandboxTemplate, source *agentsv1.Sandbox) *Refusal {
	verdict := v.Judge(source, nil, nil)
	egress := verdict.Confinement.Egress
	if verdict.Refusal != nil {
		if egress != nil && !egress.Internet {
			return verdict.Refusal
		}
		// Its egress was as open as the default rules, and those admit nothing but the router.
		t.Spec.NetworkPolicy, t.Spec.NetworkPolicyManagement = nil, extv1.NetworkPolicyManagementManaged
		return nil
	}

	from, to := PodLabels(source), PodLabels(template.NewSandbox(t))
	var lost extv1.NetworkPolicySpec
	var losesAny bool
	for _, d := range directions {
		for _, p := range slices.DeleteFunc(v.Selecting(from, d), func(p *networkingv1.NetworkPolicy) bool { return Selects(p, to) }) {
			if losesAny = true; d == Ingress {
				lost.Ingress = append(lost.Ingress, p.Spec.Ingress...)
			} else {
				lost.Egress = append(lost.Egress, p.Spec.Egress...)
			}
		}
	}
	if !template.Managed(t) && !losesAny && verdict.Missing == "" {
		return nil
	}
	t.Spec.NetworkPolicy, t.Spec.NetworkPolicyManagement = lost.DeepCopy(), extv1.NetworkPolicyManagementManaged
	if egress == nil || template.IsDefault(&lost) {
		t.Spec.NetworkPolicy = nil
	}
	return nil
}
