package egress

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/server/e2b/api"
)

const (
	// Label (on a policy and on the Pods that it selects) is the hash of its rules.
	Label = paddockv1.EgressRulesLabel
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

	if err := checkUngoverned(ctx, c, sb, hash); err != nil {
		return err
	}
	mark(sb, hash, string(given))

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
