package install

import (
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/deploy"
	"paddock.dev/paddock/internal/kube"
)

// observed is facts, with the objects that are needed to act on them.
type observed struct {
	facts
	wanted   objects
	children map[string]*metav1.PartialObjectMetadata // by describe
	pods     []corev1.Pod
	nodes    []corev1.Node // only while deleting
}

func (r *reconciler) observe(ctx context.Context, inst *paddockv1.Installation) (w *observed, err error) {
	w = &observed{Release: r.release, now: time.Now()}
	if w.children, err = r.listChildren(ctx); err != nil {
		return w, err
	}
	var pods corev1.PodList
	if err := r.cache.List(ctx, &pods); err != nil {
		return w, err
	}
	w.pods = pods.Items
	if inst.DeletionTimestamp != nil {
		return w, r.observeDeletion(ctx, w)
	}

	server, serverErr := kube.Find[appsv1.Deployment](ctx, r.live, deploy.Namespace, serverName)
	node, nodeErr := kube.Find[appsv1.DaemonSet](ctx, r.live, deploy.Namespace, nodeName)
	w.server, w.node = serverRollout(server, w.pods), nodeRollout(node, w.pods)
	w.otherController, err = findOtherController(ctx, r.live)
	if err := errors.Join(serverErr, nodeErr, err); err != nil {
		return w, err
	}
	return w, r.observeWanted(ctx, inst, w)
}

func (r *reconciler) observeWanted(ctx context.Context, inst *paddockv1.Installation, w *observed) error {
	certs, err := readCertificates(ctx, r.live)
	if err == nil {
		certs, err = certs.renewed(w.now)
	}
	if err == nil {
		w.wanted, err = render(inst, r.release, certs)
	}
	if err != nil {
		return err
	}
	w.applied = true
	for _, wanted := range w.wanted {
		child := w.children[describe(wanted)]
		w.applied = w.applied && child != nil && child.Annotations[digestAnnotation] == wanted.GetAnnotations()[digestAnnotation]
		// CRDs are taken over as they are: agent-sandbox's hold the Sandboxes to adopt.
		if child != nil || inst.Status.ObservedVersion != "" || wanted.GetKind() == crdKind {
			continue
		}
		other := metadataOf(wanted.GroupVersionKind())
		if err := r.live.Get(ctx, client.ObjectKeyFromObject(wanted), other); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("reading %s: %w", describe(wanted), err)
		} else if err == nil && !isManaged(other) {
			w.foreign = append(w.foreign, describe(wanted))
		}
	}
	return nil
}

func (r *reconciler) listChildren(ctx context.Context) (map[string]*metav1.PartialObjectMetadata, error) {
	children := map[string]*metav1.PartialObjectMetadata{}
	for _, kind := range r.kinds {
		list := listOf(kind)
		if err := r.cache.List(ctx, list); err != nil {
			return nil, fmt.Errorf("listing each %s: %w", kind.Kind, err)
		}
		for i := range list.Items {
			child := &list.Items[i]
			child.SetGroupVersionKind(kind)
			children[describe(child)] = child
		}
	}
	return children, nil
}

// findOtherController says how to hand over from agent-sandbox's controller, if that runs or is meant to.
func findOtherController(ctx context.Context, live client.Reader) (string, error) {
	const name = "agent-sandbox-controller"
	handOver := func(namespace, kind string) string {
		return fmt.Sprintf(`agent-sandbox's controller is running. To hand its Sandboxes over as they are, run `+
			`"kubectl -n %s scale %s/%s --replicas=0", and keep its CRDs`, namespace, kind, name)
	}
	var deployments appsv1.DeploymentList
	var sets appsv1.StatefulSetList
	named := client.MatchingFields{"metadata.name": name}
	if err := errors.Join(live.List(ctx, &deployments, named), live.List(ctx, &sets, named)); err != nil {
		return "", fmt.Errorf("looking for %s: %w", name, err)
	}
	for _, d := range deployments.Items {
		if ptr.Deref(d.Spec.Replicas, 1)+d.Status.Replicas > 0 {
			return handOver(d.Namespace, "deployment"), nil
		}
	}
	for _, s := range sets.Items {
		if ptr.Deref(s.Spec.Replicas, 1)+s.Status.Replicas > 0 {
			return handOver(s.Namespace, "statefulset"), nil
		}
	}
	return "", nil
}

func metadataOf(kind schema.GroupVersionKind) *metav1.PartialObjectMetadata {
	obj := &metav1.PartialObjectMetadata{}
	obj.SetGroupVersionKind(kind)
	return obj
}

func listOf(kind schema.GroupVersionKind) *metav1.PartialObjectMetadataList {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	return list
}
