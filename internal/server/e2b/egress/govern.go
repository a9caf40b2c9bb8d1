package egress

import (
	"context"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/confinement"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/server/e2b/api"
	"paddock.dev/paddock/internal/template"
)

// checkUngoverned refuses rules for a Sandbox whose egress someone else decides. A caller's rules
// start from the whole internet, so beside that policy or in its place they would open what it shuts.
func checkUngoverned(ctx context.Context, c client.Reader, sb *agentsv1.Sandbox, hash string) (err error) {
	var snap *paddockv1.SandboxSnapshot
	var pod *corev1.Pod
	if name := paddockv1.StartingSnapshot(sb); name != "" {
		if snap, err = kube.Find[paddockv1.SandboxSnapshot](ctx, c, sb.Namespace, name, client.UnsafeDisableDeepCopy); err != nil {
			return err
		}
	}
	if sb.UID != "" {
		if pod, err = kube.Find[corev1.Pod](ctx, c, sb.Namespace, sb.PodName(), client.UnsafeDisableDeepCopy); err != nil {
			return err
		}
		if pod != nil && !metav1.IsControlledBy(pod, sb) {
			pod = nil
		}
	}
	view, err := confinement.Observe(ctx, c, sb, snap)
	if err != nil {
		return err
	}
	return governed(view, sb, pod, snap, hash)
}

// governed decides for a Sandbox as it is before it gets the rules with that hash. pod and snap may be nil.
func governed(view confinement.View, sb *agentsv1.Sandbox, pod *corev1.Pod, snap *paddockv1.SandboxSnapshot, hash string) error {
	refuse := func(kind, name string) error {
		return api.Errorf(http.StatusConflict, "%s %q governs this sandbox's egress, so it cannot have rules of its own", kind, name)
	}
	var replaceable string
	if t := view.Templates[template.NameOf(sb)]; t != nil && template.Managed(t) {
		if rules := t.Spec.NetworkPolicy; rules != nil && !equality.Semantic.DeepEqual(rules.Egress, confinement.InternetRules()) {
			return refuse("SandboxTemplate", t.Name)
		}
		replaceable = template.PolicyName(t)
	}

	before := confinement.PodLabels(sb)
	if pod != nil {
		before = labels.Merge(pod.Labels, before)
	}
	if name := template.NameOf(sb); name != "" { // Earlier rules have taken this label away.
		before[agentsv1.SandboxTemplateRefHashLabel] = kube.NameHash(name)
	}
	after := labels.Merge(before, labels.Set{Label: hash})
	delete(after, agentsv1.SandboxTemplateRefHashLabel)
	for _, policy := range slices.Concat(view.Selecting(before, confinement.Egress), view.Selecting(after, confinement.Egress)) {
		if policy.Labels[Label] == "" && policy.Name != replaceable {
			return refuse("NetworkPolicy", policy.Name)
		}
	}

	// Rules would also stand in for a policy that is missing.
	if verdict := view.Judge(sb, pod, snap); before[Label] == "" && (verdict.Missing != "" || verdict.Refusal != nil) {
		why := verdict.Missing
		if why == "" {
			why = verdict.Refusal.Message
		}
		return api.Errorf(http.StatusConflict, "this sandbox cannot have rules of its own: %s", why)
	}
	return nil
}
