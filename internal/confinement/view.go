// Package confinement keeps a Sandbox, and every copy of it, from losing its NetworkPolicies.
//
// Policies add up, and a Pod that none selects gets the defaults. So a Pod gains traffic in two ways:
// the last policy of a direction stops selecting it, or another one begins to. A Sandbox's status
// and its snapshots record the directions that have been limited, and View.Judge guards against both.
// To allow more, someone has to write a policy.
package confinement

import (
	"context"
	"fmt"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/template"
)

// View is what a judgement needs to know of a namespace. It may share memory with a cache.
type View struct {
	Policies []networkingv1.NetworkPolicy
	// Templates holds, by name, those that the Sandbox and its snapshot's source were made from.
	Templates map[string]*extv1.SandboxTemplate
}

// Observe reads the View for a Sandbox that starts from snap, which may be nil.
func Observe(ctx context.Context, reader client.Reader, sb *agentsv1.Sandbox, snap *paddockv1.SandboxSnapshot) (View, error) {
	var policies networkingv1.NetworkPolicyList
	if err := reader.List(ctx, &policies, client.InNamespace(sb.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return View{}, fmt.Errorf("listing NetworkPolicies: %w", err)
	}
	v := View{Policies: policies.Items, Templates: map[string]*extv1.SandboxTemplate{}}
	names := []string{template.NameOf(sb)}
	if origin := originOf(snap); origin != nil {
		names = append(names, origin.TemplateName)
	}
	for _, name := range names {
		if _, read := v.Templates[name]; read || len(validation.IsDNS1123Subdomain(name)) > 0 {
			continue
		}
		t, err := kube.Find[extv1.SandboxTemplate](ctx, reader, sb.Namespace, name, client.UnsafeDisableDeepCopy)
		if err != nil {
			return View{}, err
		}
		v.Templates[name] = t
	}
	return v, nil
}

// PodLabels returns the labels that a Sandbox gives its Pod.
func PodLabels(sb *agentsv1.Sandbox) labels.Set {
	pod := labels.Set{agentsv1.SandboxNameHashLabel: kube.NameHash(sb.Name)}
	for key, value := range sb.Spec.PodTemplate.ObjectMeta.Labels {
		if !agentsv1.IsReservedKey(key) {
			pod[key] = value
		}
	}
	for _, key := range agentsv1.InheritedLabels {
		if value := sb.Labels[key]; value != "" {
			pod[key] = value
		}
	}
	return pod
}

func originOf(snap *paddockv1.SandboxSnapshot) *paddockv1.SnapshotOrigin {
	if snap == nil || snap.Spec.Source == nil {
		return nil
	}
	return snap.Spec.Source.Origin
}

// SourceOf returns the Sandbox that a snapshot was taken of, as far as its origin describes it.
func SourceOf(snap *paddockv1.SandboxSnapshot) *agentsv1.Sandbox {
	source := snap.NewSandbox()
	source.Name, source.Status.Confinement = snap.Spec.SandboxName, snap.Confinement()
	return source
}
