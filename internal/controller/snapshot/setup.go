// Package snapshot looks after SandboxSnapshots, apart from the capture, which is a node's work.
// It pins each to its source, makes the children of a fork, and deletes what is no longer needed.
package snapshot

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/keymutex"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

const (
	workers = 32

	// capturingIndex finds snapshots whose capture has not ended, by their Sandbox's name.
	capturingIndex = "snapshots.capturing"
	// uidIndex finds a snapshot by its UID.
	uidIndex = "snapshots.uid"
)

// Setup adds the SandboxSnapshot controller to mgr, which must come from kubemanager.New.
func Setup(mgr manager.Manager, checkpoints Checkpoints) error {
	err := errors.Join(
		setupAssigner(mgr),
		kube.Index(mgr, &paddockv1.SandboxSnapshot{}, uidIndex, func(snap *paddockv1.SandboxSnapshot) string { return string(snap.UID) }),
		kube.Index(mgr, &paddockv1.SandboxSnapshot{}, capturingIndex, func(snap *paddockv1.SandboxSnapshot) string {
			if snap.Outcome() != nil {
				return ""
			}
			return snap.Spec.SandboxName
		}),
	)
	if err != nil {
		return err
	}
	r := &reconciler{client: mgr.GetClient(), cache: mgr.GetCache(), live: mgr.GetAPIReader(), admitting: keymutex.NewHashed(workers), checkpoints: checkpoints}
	b := builder.ControllerManagedBy(mgr)
	// The informer is asked for now, or the first snapshot would wait for it.
	_, err = mgr.GetCache().GetInformer(context.Background(), &corev1.ResourceQuota{})
	if err := errors.Join(err, watchUsers(mgr, b)); err != nil {
		return err
	}
	return b.
		For(&paddockv1.SandboxSnapshot{}).
		Watches(&paddockv1.SandboxSnapshot{}, handler.EnqueueRequestsFromMapFunc(r.afterSnapshot)).
		Watches(&agentsv1.Sandbox{}, handler.EnqueueRequestsFromMapFunc(r.afterSandbox)).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(r.afterPod)).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(reconcile.AsReconciler(mgr.GetClient(), r))
}

// afterSnapshot wakes the snapshot that a copy was holding on to.
func (r *reconciler) afterSnapshot(ctx context.Context, obj client.Object) []reconcile.Request {
	source := obj.(*paddockv1.SandboxSnapshot).Spec.Source
	if source == nil || source.SnapshotUID == "" {
		return nil
	}
	return kube.Requests(ctx, r.cache, &paddockv1.SandboxSnapshotList{}, obj.GetNamespace(), uidIndex, string(source.SnapshotUID))
}

// afterSandbox wakes the captures of a Sandbox, and the fork that made it.
func (r *reconciler) afterSandbox(ctx context.Context, sb client.Object) []reconcile.Request {
	requests := r.capturing(ctx, sb.GetNamespace(), sb.GetName())
	if name := sb.GetAnnotations()[paddockv1.FromSnapshotAnnotation]; name != "" {
		requests = append(requests, reconcile.Request{Namespace: sb.GetNamespace(), Name: name})
	}
	return requests
}

func (r *reconciler) afterPod(ctx context.Context, pod client.Object) []reconcile.Request {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return r.capturing(ctx, pod.GetNamespace(), owner.Name)
	}
	return nil
}

func (r *reconciler) capturing(ctx context.Context, namespace, sandbox string) []reconcile.Request {
	return kube.Requests(ctx, r.cache, &paddockv1.SandboxSnapshotList{}, namespace, capturingIndex, sandbox)
}
