package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extensionsv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

// collect deletes a snapshot that is not Named, once nothing needs it. Its node then removes the files.
func (r *reconciler) collect(ctx context.Context, snap *paddockv1.SandboxSnapshot) error {
	if needed, err := r.needed(ctx, snap); needed || err != nil {
		return err
	}
	return kube.DeleteUnchanged(ctx, r.client, snap)
}

// needed lets the cache say yes, which it does for every paused sandbox at no cost. A wrong no
// would destroy someone's work, so that is confirmed with the API server.
func (r *reconciler) needed(ctx context.Context, snap *paddockv1.SandboxSnapshot) (bool, error) {
	for _, users := range []client.ObjectList{&agentsv1.SandboxList{}, &extensionsv1.SandboxTemplateList{}, &corev1.PodList{}} {
		err := r.cache.List(ctx, users, client.InNamespace(snap.Namespace), client.MatchingFields{usedIndex: snap.Name}, client.UnsafeDisableDeepCopy)
		if err != nil || meta.LenList(users) > 0 {
			return true, err
		}
	}
	if snap.Spec.Source == nil {
		return false, nil
	}
	users := append(childNames(snap), snap.Spec.SandboxName)
	for _, owner := range snap.OwnerReferences { // A Sandbox owns the snapshot of the fork that it rolls back to.
		users = append(users, owner.Name)
	}
	for _, name := range users {
		sb, err := kube.Find[agentsv1.Sandbox](ctx, r.live, snap.Namespace, name)
		if err != nil || sb != nil && slices.Contains(paddockv1.AwaitedSnapshots(sb), snap.Name) {
			return true, err
		}
	}
	var copies paddockv1.SandboxSnapshotList
	if err := r.live.List(ctx, &copies, client.InNamespace(snap.Namespace), client.MatchingFields{paddockv1.SnapshotCopyOfField: string(snap.UID)}); err != nil {
		return true, fmt.Errorf("listing copies: %w", err)
	}
	return slices.ContainsFunc(copies.Items, func(c paddockv1.SandboxSnapshot) bool { return c.Outcome() == nil }), nil
}

// usedIndex finds objects of each kind by UsedBy.
const usedIndex = "snapshots.used"

// UsedBy names the snapshots that a Sandbox, a SandboxTemplate or a Pod may yet start from.
func UsedBy(obj client.Object) []string {
	var names []string
	switch obj := obj.(type) {
	case *agentsv1.Sandbox:
		names = paddockv1.AwaitedSnapshots(obj)
	case *extensionsv1.SandboxTemplate:
		names = []string{obj.Spec.PodTemplate.ObjectMeta.Annotations[paddockv1.SnapshotAnnotation]}
	case *corev1.Pod:
		if kube.PodCondition(obj, paddockv1.PodRestored).Status != corev1.ConditionTrue && !kube.PodEnded(obj) {
			names = []string{obj.Annotations[paddockv1.SnapshotAnnotation]}
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// watchUsers indexes those kinds, and wakes a snapshot when one of its users changes. The handler gets
// both versions of an update, so it also sees what is no longer used.
func watchUsers(mgr manager.Manager, b *builder.Builder) (err error) {
	for _, kind := range []client.Object{&agentsv1.Sandbox{}, &extensionsv1.SandboxTemplate{}, &corev1.Pod{}} {
		err = errors.Join(err, mgr.GetFieldIndexer().IndexField(context.Background(), kind, usedIndex, UsedBy))
		b.Watches(kind, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) (requests []reconcile.Request) {
			for _, name := range UsedBy(obj) {
				requests = append(requests, reconcile.Request{Namespace: obj.GetNamespace(), Name: name})
			}
			return requests
		}))
	}
	return err
}
