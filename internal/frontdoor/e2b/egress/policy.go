package egress

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	"paddock.dev/paddock/internal/frontdoor/e2b/api"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/sandbox/template"
)

const (
	// Label (on a policy and on the Pods that it selects) is the hash of its rules.
	Label = "paddock.dev/e2b-egress"
	// rulesAnnotation, on a Pod template, holds its Rules as they were given.
	rulesAnnotation = "paddock.dev/e2b-egress"
	// wantedAnnotation, on a policy, is when it was last asked for.
	wantedAnnotation = "paddock.dev/wanted-at"
)

// Of returns the rules that Apply gave a Sandbox, or the one that it is a copy of.
func Of(sb *agentsv1.Sandbox) Rules {
	var r Rules
	_ = json.Unmarshal([]byte(sb.Spec.PodTemplate.ObjectMeta.Annotations[rulesAnnotation]), &r) // Without them it has none.
	return r
}

// Apply stores the policy for r, and edits sb so that this policy selects it in place of its
// template's. The caller stores sb.
func Apply(ctx context.Context, c client.Client, sb *agentsv1.Sandbox, r Rules) error {
	rules, err := r.Egress()
	if err != nil {
		return err
	}
	given, _ := json.Marshal(r) // Neither type holds anything that can fail.
	compiled, _ := json.Marshal(rules)
	hash := fmt.Sprintf("%.16x", sha256.Sum256(compiled))

	mark(sb, hash, string(given))
	if err := checkTemplate(ctx, c, sb); err != nil {
		return err
	}
	if err := checkAlone(ctx, c, sb); err != nil {
		return err
	}

	lostRace := func(err error) bool {
		return apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) || apierrors.IsNotFound(err)
	}
	return retry.OnError(retry.DefaultRetry, lostRace, func() error {
		policy := &networkingv1.NetworkPolicy{Namespace: sb.Namespace, Name: "e2b-egress-" + hash}
		_, err := controllerutil.CreateOrUpdate(ctx, c, policy, func() error {
			metav1.SetMetaDataLabel(&policy.ObjectMeta, Label, hash)
			metav1.SetMetaDataAnnotation(&policy.ObjectMeta, wantedAnnotation, time.Now().UTC().Truncate(time.Minute).Format(time.RFC3339))
			policy.Spec = networkingv1.NetworkPolicySpec{
				PodSelector: metav1.LabelSelector{MatchLabels: labels.Set{Label: hash}},
				PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress},
				Egress:      rules,
			}
			return nil
		})
		return err
	})
}

// Copy edits sb as Apply has edited model, if it has.
func Copy(sb, model *agentsv1.Sandbox) {
	if pod := model.Spec.PodTemplate.ObjectMeta; pod.Labels[Label] != "" && model.Labels[agentsv1.SandboxTemplateRefHashLabel] == "" {
		mark(sb, pod.Labels[Label], pod.Annotations[rulesAnnotation])
	}
}

func mark(sb *agentsv1.Sandbox, hash, rules string) {
	pod := &sb.Spec.PodTemplate.ObjectMeta
	pod.Labels = labels.Merge(pod.Labels, labels.Set{Label: hash})
	pod.Annotations = labels.Merge(pod.Annotations, labels.Set{rulesAnnotation: rules})
	delete(sb.Labels, agentsv1.SandboxTemplateRefHashLabel)
}

// Isolate is Apply with no rules, for a Sandbox that would have no policy and so be open to its
// neighbours. It leaves one that someone else's policy governs as it is.
func Isolate(ctx context.Context, c client.Client, sb *agentsv1.Sandbox) error {
	isolated := sb.DeepCopy()
	err := Apply(ctx, c, isolated, Rules{})
	if err == nil {
		*sb = *isolated
	} else if _, governed := errors.AsType[*api.Error](err); governed {
		return nil
	}
	return err
}

// checkTemplate refuses a Sandbox whose template has egress rules that someone chose. Rules start
// from the whole internet, so in place of those they could open what was meant to be shut.
func checkTemplate(ctx context.Context, c client.Reader, sb *agentsv1.Sandbox) error {
	t, err := kube.Find[extv1.SandboxTemplate](ctx, c, sb.Namespace, template.NameOf(sb), client.UnsafeDisableDeepCopy)
	if err != nil || t == nil || !template.Managed(t) || t.Spec.NetworkPolicy == nil {
		return err
	}
	internet, err := Rules{}.Egress()
	if err != nil || equality.Semantic.DeepEqual(t.Spec.NetworkPolicy.Egress, internet) {
		return err
	}
	return api.Errorf(http.StatusConflict, "SandboxTemplate %q governs this sandbox's egress, so it cannot have rules of its own", t.Name)
}

// checkAlone refuses a Sandbox that someone else's egress policy selects. Policies add up, so
// neither that one's limits nor the rules would hold.
func checkAlone(ctx context.Context, c client.Reader, sb *agentsv1.Sandbox) error {
	var policies networkingv1.NetworkPolicyList
	if err := c.List(ctx, &policies, client.InNamespace(sb.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing NetworkPolicies: %w", err)
	}
	pod := labels.Merge(sb.Labels, sb.Spec.PodTemplate.ObjectMeta.Labels)
	pod[agentsv1.SandboxNameHashLabel] = kube.NameHash(sb.Name)
	for _, policy := range policies.Items {
		if policy.Labels[Label] != "" || !slices.Contains(policy.Spec.PolicyTypes, networkingv1.PolicyTypeEgress) {
			continue
		}
		if selector, err := metav1.LabelSelectorAsSelector(&policy.Spec.PodSelector); err == nil && selector.Matches(pod) {
			return api.Errorf(http.StatusConflict, "NetworkPolicy %q governs this sandbox's egress, so it cannot have rules of its own", policy.Name)
		}
	}
	return nil
}
