package egress

import (
	"context"
	"errors"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

const (
	// grace is far longer than it takes to store a Sandbox once its policy has been asked for.
	grace = 10 * time.Minute
	// usersIndex finds, by the value of Label, what can start a Pod that has it.
	usersIndex = "egress.hash"
)

// Setup adds to mgr the controller that deletes the policies that nothing uses.
func Setup(mgr manager.Manager) error {
	hashOf := func(b *agentsv1.SandboxBlueprint) string { return b.PodTemplate.ObjectMeta.Labels[Label] }
	err := errors.Join(
		kube.Index(mgr, &agentsv1.Sandbox{}, usersIndex, func(sb *agentsv1.Sandbox) string { return hashOf(&sb.Spec.SandboxBlueprint) }),
		kube.Index(mgr, &extv1.SandboxTemplate{}, usersIndex, func(t *extv1.SandboxTemplate) string { return hashOf(&t.Spec.SandboxBlueprint) }),
		kube.Index(mgr, &paddockv1.SandboxSnapshot{}, usersIndex, func(snap *paddockv1.SandboxSnapshot) string {
			if source := snap.Spec.Source; source != nil && source.Origin != nil {
				return hashOf(&source.Origin.Blueprint)
			}
			return ""
		}),
	)
	if err != nil {
		return err
	}
	ours := predicate.NewPredicateFuncs(func(obj client.Object) bool { return obj.GetLabels()[Label] != "" })
	return builder.ControllerManagedBy(mgr).
		Named("e2b-egress").
		For(&networkingv1.NetworkPolicy{}, builder.WithPredicates(ours)).
		Complete(reconcile.AsReconciler(mgr.GetClient(), collector{mgr.GetClient()}))
}

type collector struct{ client client.Client }

func (c collector) Reconcile(ctx context.Context, policy *networkingv1.NetworkPolicy) (reconcile.Result, error) {
	hash := policy.Labels[Label]
	wanted, err := time.Parse(time.RFC3339, policy.Annotations[wantedAnnotation])
	if ours := err == nil && hash != ""; !ours {
		return reconcile.Result{}, nil
	}
	if left := time.Until(wanted.Add(grace)); left > 0 {
		return reconcile.Result{RequeueAfter: left}, nil
	}
	for _, users := range []client.ObjectList{&agentsv1.SandboxList{}, &paddockv1.SandboxSnapshotList{}, &extv1.SandboxTemplateList{}} {
		err := c.client.List(ctx, users, client.InNamespace(policy.Namespace), client.MatchingFields{usersIndex: hash}, client.Limit(1))
		if err != nil {
			return reconcile.Result{}, err
		}
		if meta.LenList(users) > 0 {
			return reconcile.Result{RequeueAfter: grace}, nil
		}
	}
	return reconcile.Result{}, kube.DeleteUnchanged(ctx, c.client, policy)
}
