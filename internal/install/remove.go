package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/storage"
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

// nextRemoval deletes the CRDs while the server can still finalize their objects, and cleans the
// hosts once no daemon could undo that.
func (w *observed) nextRemoval() removal {
	stage := func(stage int) (r removal) {
		var names []string
		for name, child := range w.children {
			if stageOf(child) == stage {
				names, r.children = append(names, name), append(r.children, child)
			}
		}
		if slices.Sort(names); len(names) > 0 {
			r.what = "removing " + firstAndCount(names)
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
		return removal{what: cmp.Or(podProblem(w.pods, "paddock-cleaner"), what), nodes: w.nodes}
	}
	return stage(stageSupport)
}

func (r *reconciler) observeDeletion(ctx context.Context, w *observed) (err error) {
	var nodes corev1.NodeList
	if err := r.live.List(ctx, &nodes, client.MatchingLabels{managedLabel: operatorName}); err != nil {
		return fmt.Errorf("listing Paddock's nodes: %w", err)
	}
	w.nodes = nodes.Items
	w.inUse, err = inUse(ctx, r.live)
	w.remaining = w.nextRemoval().what
	return err
}

func (r *reconciler) removeNext(ctx context.Context, inst *paddockv1.Installation, w *observed) (err error) {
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

var (
	crdGVK       = schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: crdKind}
	sandboxKind  = agentsv1.GroupVersion.WithKind("Sandbox")
	snapshotKind = paddockv1.GroupVersion.WithKind("SandboxSnapshot")
)

// inUse names what users would lose with Paddock, or returns "".
func inUse(ctx context.Context, c client.Reader) (string, error) {
	// Sandboxes whose CRD was never taken over are another controller's, and stay.
	crd := metadataOf(crdGVK)
	if err := c.Get(ctx, client.ObjectKey{Name: "sandboxes." + sandboxKind.Group}, crd); !isManaged(crd) {
		return "", client.IgnoreNotFound(err)
	}
	sandboxes, sandboxesErr := listAll(ctx, c, sandboxKind)
	snapshots, snapshotsErr := listAll(ctx, c, snapshotKind)
	volumes, volumesErr := localVolumes(ctx, c)
	var held []string
	for what, count := range map[string]int{"sandboxes": len(sandboxes), "snapshots": len(snapshots), "volumes on Paddock nodes": len(volumes)} {
		if count > 0 {
			held = append(held, fmt.Sprintf("%s (%d)", what, count))
		}
	}
	slices.Sort(held)
	return strings.Join(held, ", "), errors.Join(sandboxesErr, snapshotsErr, volumesErr)
}

// deleteState deletes what inUse counts, after the pools and claims that would make it again.
func deleteState(ctx context.Context, c client.Client) error {
	for _, kind := range []schema.GroupVersionKind{
		extv1.GroupVersion.WithKind("SandboxWarmPool"), extv1.GroupVersion.WithKind("SandboxClaim"), sandboxKind, snapshotKind,
	} {
		all, err := listAll(ctx, c, kind)
		for i := range all {
			if all[i].SetGroupVersionKind(kind); all[i].DeletionTimestamp == nil {
				err = errors.Join(err, deleteObject(ctx, c, &all[i]))
			}
		}
		if err != nil {
			return err
		}
	}
	volumes, err := localVolumes(ctx, c)
	for _, pv := range volumes {
		if ref := pv.Spec.ClaimRef; pv.Status.Phase == corev1.VolumeBound && ref != nil {
			err = errors.Join(err, deleteObject(ctx, c, &corev1.PersistentVolumeClaim{
				Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name, UID: ref.UID,
			}))
		} else {
			err = errors.Join(err, client.IgnoreNotFound(c.Delete(ctx, &pv)))
		}
	}
	return err
}

// listAll takes a kind that is not served to have no objects.
func listAll(ctx context.Context, c client.Reader, kind schema.GroupVersionKind) ([]metav1.PartialObjectMetadata, error) {
	list := listOf(kind)
	if err := c.List(ctx, list); !isAbsent(err) && err != nil {
		return nil, fmt.Errorf("listing each %s: %w", kind.Kind, err)
	}
	return list.Items, nil
}

func isAbsent(err error) bool {
	return err != nil && (meta.IsNoMatchError(err) || client.IgnoreNotFound(err) == nil)
}

func localVolumes(ctx context.Context, c client.Reader) ([]corev1.PersistentVolume, error) {
	var volumes corev1.PersistentVolumeList
	if err := c.List(ctx, &volumes); err != nil {
		return nil, fmt.Errorf("listing volumes: %w", err)
	}
	return slices.DeleteFunc(volumes.Items, func(pv corev1.PersistentVolume) bool {
		return pv.Annotations[volume.AnnDynamicallyProvisioned] != storage.Provisioner
	}), nil
}
