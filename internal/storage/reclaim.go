package storage

import (
	"context"
	"fmt"
	"os"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

type step int

const (
	leave        step = iota
	deleteVolume      // ask the API server to delete it; the finalizer then brings it back here
	eraseDisk         // remove the disk, then the finalizer
	abandonDisk       // remove only the finalizer
)

func (p place) reclaimStep(pv *corev1.PersistentVolume) step {
	ours := pv.Annotations[volume.AnnSelectedNode] == p.node && controllerutil.ContainsFinalizer(pv, diskFinalizer)
	deleting := !pv.DeletionTimestamp.IsZero()
	erase := pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
	switch {
	case !ours, pv.Status.Phase == corev1.VolumeBound:
		return leave
	case deleting && erase:
		return eraseDisk
	case deleting:
		return abandonDisk
	case erase && pv.Status.Phase == corev1.VolumeReleased:
		return deleteVolume
	}
	return leave
}

type reclaimer struct {
	place
	client client.Client
}

func (r *reclaimer) Reconcile(ctx context.Context, pv *corev1.PersistentVolume) (reconcile.Result, error) {
	var err error
	switch r.reclaimStep(pv) {
	case deleteVolume:
		// The precondition protects a volume whose policy has only just become Retain.
		err = r.client.Delete(ctx, pv, client.Preconditions{ResourceVersion: &pv.ResourceVersion})
	case eraseDisk:
		if err = os.RemoveAll(r.path(pv.Name)); err == nil {
			err = r.removeFinalizer(ctx, pv)
		}
	case abandonDisk:
		err = r.removeFinalizer(ctx, pv)
	}
	if client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, fmt.Errorf("reclaiming volume %s: %w", pv.Name, err)
	}
	return reconcile.Result{}, nil
}

func (r *reclaimer) removeFinalizer(ctx context.Context, pv *corev1.PersistentVolume) error {
	controllerutil.RemoveFinalizer(pv, diskFinalizer)
	return r.client.Update(ctx, pv)
}
