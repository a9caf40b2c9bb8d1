// Package storage provisions the volumes of the local StorageClass on one node.
package storage

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"paddock.dev/paddock/internal/storage/disk"
	"paddock.dev/paddock/internal/storage/space"
)

const (
	// Provisioner is what a StorageClass names to get its volumes from Paddock nodes.
	Provisioner = "paddock.dev/local"

	// diskFinalizer keeps a PersistentVolume until its node has dealt with the disk.
	diskFinalizer = "paddock.dev/disk"
)

// Setup makes a volume under dir for each claim that the scheduler sends to the node, and removes
// it when it is released. The Node's kubernetes.io/hostname label must be its name.
func Setup(mgr manager.Manager, nodeName, dir string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("making the directory for volumes: %w", err)
	}
	c, here := mgr.GetClient(), place{node: nodeName, dir: dir}
	return errors.Join(
		builder.ControllerManagedBy(mgr).Named("storage-provision").For(&corev1.PersistentVolumeClaim{}).
			Complete(reconcile.AsReconciler(c, &provisioner{client: c, events: mgr.GetEventRecorder(Provisioner), place: here})),
		builder.ControllerManagedBy(mgr).Named("storage-reclaim").For(&corev1.PersistentVolume{}).
			Complete(reconcile.AsReconciler(c, &reclaimer{client: c, place: here})),
	)
}

// Holdings lists what the node's volumes take of its disk, whether or not they are mounted.
func Holdings(ctx context.Context, cache client.Reader, nodeName, dir string) (all []space.Holding) {
	var volumes corev1.PersistentVolumeList
	if cache.List(ctx, &volumes, client.UnsafeDisableDeepCopy) != nil {
		return nil // The node is stopping.
	}
	for i := range volumes.Items {
		if pv := &volumes.Items[i]; pv.Annotations[volume.AnnSelectedNode] == nodeName && pv.Spec.ClaimRef != nil {
			path := place{nodeName, dir}.path(pv.Name)
			all = append(all, space.Holding{ID: path, Namespace: pv.Spec.ClaimRef.Namespace, Bytes: disk.Allocated(path)})
		}
	}
	return all
}

// A place is where volumes are kept.
type place struct{ node, dir string }

func (p place) path(volumeName string) string { return filepath.Join(p.dir, volumeName) }
