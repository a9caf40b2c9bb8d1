package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/storage"
)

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
