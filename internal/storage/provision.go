package storage

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/tools/events"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"paddock.dev/paddock/internal/storage/disk"
	"paddock.dev/paddock/internal/storage/space"
)

// refusalRecheck is how soon a refused claim is looked at again, in case there is now room.
const refusalRecheck = time.Minute

type provisioner struct {
	place
	client client.Client
	events events.EventRecorder
}

func (p *provisioner) Reconcile(ctx context.Context, claim *corev1.PersistentVolumeClaim) (reconcile.Result, error) {
	if !p.awaitedBy(claim) {
		return reconcile.Result{}, nil
	}
	var class storagev1.StorageClass
	if err := p.client.Get(ctx, client.ObjectKey{Name: volume.GetPersistentVolumeClaimClass(claim)}, &class); err != nil {
		return reconcile.Result{}, p.warn(claim, err)
	}
	if class.Provisioner != Provisioner {
		return reconcile.Result{}, nil
	}
	free, err := space.Free(p.dir)
	if err != nil {
		return reconcile.Result{}, p.warn(claim, err)
	}
	pv, refusal := p.volumeFor(claim, &class, free-space.Reserve)
	if refusal != nil {
		_ = p.warn(claim, refusal)
		return reconcile.Result{RequeueAfter: refusalRecheck}, nil
	}
	if err := disk.Create(ctx, pv.Spec.Local.Path, pv.Spec.Capacity.Storage().Value()); err != nil {
		return reconcile.Result{}, p.warn(claim, err)
	}
	return reconcile.Result{}, p.warn(claim, client.IgnoreAlreadyExists(p.client.Create(ctx, pv)))
}

// warn shows err, if there is one, to the claim's owner.
func (p *provisioner) warn(claim *corev1.PersistentVolumeClaim, err error) error {
	if err != nil {
		p.events.Eventf(claim, nil, corev1.EventTypeWarning, "ProvisioningFailed", "Provision", "%v", err)
	}
	return err
}

func (p place) awaitedBy(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Spec.VolumeName == "" && claim.DeletionTimestamp.IsZero() &&
		claim.Annotations[volume.AnnStorageProvisioner] == Provisioner &&
		claim.Annotations[volume.AnnSelectedNode] == p.node
}

// volumeFor returns the volume that serves claim, or why there can be none. free is in bytes.
func (p place) volumeFor(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass, free int64) (*corev1.PersistentVolume, error) {
	size := claim.Spec.Resources.Requests.Storage()
	if size.CmpInt64(disk.MinSize) < 0 {
		size = resource.NewQuantity(disk.MinSize, resource.BinarySI)
	}
	switch {
	case ptr.Deref(claim.Spec.VolumeMode, "") == corev1.PersistentVolumeBlock:
		return nil, errors.New("spec.volumeMode Block is not supported")
	case claim.Spec.DataSource != nil, claim.Spec.DataSourceRef != nil:
		return nil, errors.New("spec.dataSource is not supported")
	case claim.Spec.Selector != nil:
		return nil, errors.New("spec.selector is not supported")
	case len(class.MountOptions) > 0, len(class.Parameters) > 0:
		return nil, fmt.Errorf("the mountOptions and parameters of StorageClass %q are not supported", class.Name)
	case size.CmpInt64(free) > 0:
		return nil, fmt.Errorf("the claim asks for %s, which is more than node %s has free", size, p.node)
	}
	name := "pvc-" + string(claim.UID)
	return &corev1.PersistentVolume{
		Name:        name,
		Annotations: map[string]string{volume.AnnDynamicallyProvisioned: Provisioner, volume.AnnSelectedNode: p.node},
		Finalizers:  []string{diskFinalizer},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName:              class.Name,
			PersistentVolumeReclaimPolicy: ptr.Deref(class.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete),
			AccessModes:                   claim.Spec.AccessModes,
			Capacity:                      corev1.ResourceList{corev1.ResourceStorage: *size},
			PersistentVolumeSource:        corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: p.path(name)}},
			ClaimRef: &corev1.ObjectReference{
				APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID,
			},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{{
					Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{p.node},
				}}}},
			}},
		},
	}, nil
}
