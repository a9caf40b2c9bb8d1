package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

// nudgeInterval is how often a CRD that is being deleted is written to. After a conflict with its
// own write, the API server's finalizer otherwise waits five minutes to try again.
const nudgeInterval = 10 * time.Second

// removal is one step of an uninstall. With neither children nor nodes, it only waits.
type removal struct {
	what     string
	children []*metav1.PartialObjectMetadata
	nodes    []corev1.Node
}

// nextRemoval takes the CRDs while the server can still finalize their objects, and cleans the
// hosts once no daemon could undo that.
func (w *world) nextRemoval() removal {
	stage := func(stage int) (r removal) {
		var names []string
		for name, child := range w.children {
			if stageOf(child) == stage {
				names, r.children = append(names, name), append(r.children, child)
			}
		}
		if slices.Sort(names); len(names) > 0 {
			r.what = "removing " + some(names)
		}
		return r
	}
	for _, r := range []removal{stage(stageCRDs), stage(stageWorkloads)} {
		if r.what != "" {
			return r
		}
	}
	for _, pod := range w.pods {
		if pod.Labels[componentLabel] == nodeName {
			return removal{what: "waiting for the nodes' daemons to stop"}
		}
	}
	if len(w.nodes) > 0 {
		what := fmt.Sprintf("cleaning the host of Node %s (if that is gone, delete the Node)", w.nodes[0].Name)
		return removal{what: cmp.Or(troubleOf(w.pods, "paddock-cleaner"), what), nodes: w.nodes}
	}
	return stage(stageSupport)
}

func (r *reconciler) observeDeletion(ctx context.Context, w *world) (err error) {
	var nodes corev1.NodeList
	if err := r.live.List(ctx, &nodes, client.MatchingLabels{managedLabel: operatorName}); err != nil {
		return fmt.Errorf("listing Paddock's nodes: %w", err)
	}
	w.nodes = nodes.Items
	w.inUse, err = inUse(ctx, r.live)
	w.remaining = w.nextRemoval().what
	return err
}

func (r *reconciler) removeNext(ctx context.Context, inst *paddockv1.Installation, w *world) (err error) {
	step := w.nextRemoval()
	for _, child := range step.children {
		if child.DeletionTimestamp == nil {
			err = errors.Join(err, deleteObject(ctx, r.live, child))
		} else if waited := w.now.Sub(child.DeletionTimestamp.Time).Truncate(nudgeInterval); waited > 0 && child.Kind == crdKind {
			nudge := fmt.Appendf(nil, `{"metadata":{"annotations":{"paddock.dev/waited":%q}}}`, waited)
			err = errors.Join(err, client.IgnoreNotFound(r.live.Patch(ctx, child, client.RawPatch(types.MergePatchType, nudge))))
		}
	}
	for i := range step.nodes {
		err = errors.Join(err, r.cleanHost(ctx, &step.nodes[i], inst.Spec.Node.DataDir, w.pods))
	}
	return err
}

// cleanHost keeps the Node, as the record of work to do, until the cleaner has finished.
func (r *reconciler) cleanHost(ctx context.Context, node *corev1.Node, dataDir string, pods []corev1.Pod) error {
	i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Name == cleanerName(node) })
	switch {
	case i < 0:
		cleaner, err := cleanerFor(node, dataDir, r.release.Image)
		if err != nil {
			return err
		}
		return client.IgnoreAlreadyExists(r.live.Create(ctx, cleaner[0]))
	case pods[i].Status.Phase == corev1.PodSucceeded:
		return client.IgnoreNotFound(r.live.Delete(ctx, node))
	case pods[i].Status.Phase == corev1.PodFailed: // A kubelet restarts no Pod that it has evicted or refused.
		return kube.IgnoreOutdated(kube.DeleteUnchanged(ctx, r.live, &pods[i]))
	}
	return nil
}
