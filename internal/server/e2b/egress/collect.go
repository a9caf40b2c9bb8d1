package egress

import (
	"context"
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
	for _, kind := range []client.Object{&agentsv1.Sandbox{}, &paddockv1.SandboxSnapshot{}, &extv1.SandboxTemplate{}} {
		if err := kube.Index(mgr, kind, usersIndex, hashUsedBy); err != nil {
			return err
		}
	}
	ours := predicate.NewPredicateFuncs(func(obj client.Object) bool { return obj.GetLabels()[Label] != "" })
	return builder.ControllerManagedBy(mgr).
		Named("e2b-egress").
		For(&networkingv1.NetworkPolicy{}, builder.WithPredicates(ours)).
		Complete(reconcile.AsReconciler(mgr.GetClient(), collector{mgr.GetClient()}))
}

func hashUsedBy(user client.Object) string {
	var pod agentsv1.PodMetadata
	switch user := user.(type) {
	case *agentsv1.Sandbox:
		pod = user.Spec.PodTemplate.ObjectMeta
	case *extv1.SandboxTemplate:
		pod = user.Spec.PodTemplate.ObjectMeta
	case *paddockv1.SandboxSnapshot:
		if source := user.Spec.Source; source != nil && source.Origin != nil {
			pod = source.Origin.Blueprint.PodTemplate.ObjectMeta
		}
	}
	return pod.Labels[Label]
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
