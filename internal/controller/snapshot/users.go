package snapshot

import (
	"context"
	"errors"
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

// usedIndex finds objects of each kind by usedSnapshot.
const usedIndex = "snapshots.used"

// usedSnapshot names the snapshot that an object starts Pods from, apart from one that is pending.
func usedSnapshot(obj client.Object) string {
	switch obj := obj.(type) {
	case *agentsv1.Sandbox:
		return obj.Spec.PodTemplate.ObjectMeta.Annotations[paddockv1.SnapshotAnnotation]
	case *extensionsv1.SandboxTemplate:
		return obj.Spec.PodTemplate.ObjectMeta.Annotations[paddockv1.SnapshotAnnotation]
	case *corev1.Pod:
		restored := slices.ContainsFunc(obj.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == paddockv1.PodRestored && c.Status == corev1.ConditionTrue
		})
		if !restored && obj.Status.Phase != corev1.PodFailed && obj.Status.Phase != corev1.PodSucceeded {
			return obj.Annotations[paddockv1.SnapshotAnnotation]
		}
	}
	return ""
}

// watchUsers indexes those kinds, and wakes a snapshot when one of its users changes.
func watchUsers(mgr manager.Manager, b *builder.Builder) (err error) {
	for _, kind := range []client.Object{&agentsv1.Sandbox{}, &extensionsv1.SandboxTemplate{}, &corev1.Pod{}} {
		err = errors.Join(err, kube.Index(mgr, kind, usedIndex, usedSnapshot))
		b.Watches(kind, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) []reconcile.Request {
			if name := usedSnapshot(obj); name != "" {
				return []reconcile.Request{{Namespace: obj.GetNamespace(), Name: name}}
			}
			return nil
		}))
	}
	return err
}

// used reports whether anything names a snapshot to start Pods from. In doubt, it says yes.
func (r *reconciler) used(ctx context.Context, snap *paddockv1.SandboxSnapshot) (bool, error) {
	for _, users := range []client.ObjectList{&agentsv1.SandboxList{}, &extensionsv1.SandboxTemplateList{}, &corev1.PodList{}} {
		err := r.cache.List(ctx, users, client.InNamespace(snap.Namespace), client.MatchingFields{usedIndex: snap.Name}, client.UnsafeDisableDeepCopy)
		if err != nil || meta.LenList(users) > 0 {
			return true, err
		}
	}
	return false, nil
}
