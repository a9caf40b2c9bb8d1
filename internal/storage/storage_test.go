package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/kube/kubemanager"
	"paddock.dev/paddock/internal/testenv"
)

// className is the StorageClass that comes with Paddock.
const className = "paddock-local"

func TestMain(m *testing.M) { testenv.Main(m) }

// scheduledClaim is a claim as the scheduler and the volume controller leave it for a provisioner.
func scheduledClaim(meta metav1.ObjectMeta, node, size string) *corev1.PersistentVolumeClaim {
	meta.Annotations = map[string]string{volume.AnnStorageProvisioner: Provisioner, volume.AnnSelectedNode: node}
	return &corev1.PersistentVolumeClaim{ObjectMeta: meta, Spec: corev1.PersistentVolumeClaimSpec{
		StorageClassName: new(className),
		AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{"storage": resource.MustParse(size)}},
	}}
}

func TestVolumeFor(t *testing.T) {
	type spec = corev1.PersistentVolumeClaimSpec
	for _, tt := range []struct {
		size, want string
		edit       func(*spec)
	}{
		{"1Gi", "1Gi", func(*spec) {}},
		{"1", "16Mi", func(*spec) {}},
		{"3Gi", "more than node a has free", func(*spec) {}},
		{"1Gi", "spec.volumeMode", func(s *spec) { s.VolumeMode = new(corev1.PersistentVolumeBlock) }},
		{"1Gi", "spec.dataSource", func(s *spec) { s.DataSourceRef = &corev1.TypedObjectReference{} }},
		{"1Gi", "spec.selector", func(s *spec) { s.Selector = &metav1.LabelSelector{} }},
	} {
		claim := scheduledClaim(metav1.ObjectMeta{}, "a", tt.size)
		tt.edit(&claim.Spec)
		pv, err := place{node: "a"}.volumeFor(claim, &storagev1.StorageClass{}, 2<<30)
		got := fmt.Sprint(err)
		if err == nil {
			got = pv.Spec.Capacity.Storage().String()
		}
		if !strings.Contains(got, tt.want) {
			t.Errorf("%s: got %q, want %q", tt.size, got, tt.want)
		}
	}
}

func TestReclaimStep(t *testing.T) {
	const erase, retain = corev1.PersistentVolumeReclaimDelete, corev1.PersistentVolumeReclaimRetain
	for _, tt := range []struct {
		node     string
		policy   corev1.PersistentVolumeReclaimPolicy
		phase    corev1.PersistentVolumePhase
		deleting bool
		want     step
	}{
		{"a", erase, corev1.VolumePending, false, leave},
		{"a", erase, corev1.VolumeBound, true, leave},
		{"a", erase, corev1.VolumeReleased, false, deleteVolume},
		{"a", erase, corev1.VolumeReleased, true, eraseDisk},
		{"b", erase, corev1.VolumeReleased, true, leave},
		{"a", retain, corev1.VolumeReleased, false, leave},
		{"a", retain, corev1.VolumeReleased, true, abandonDisk},
	} {
		pv := &corev1.PersistentVolume{}
		pv.Annotations, pv.Finalizers = map[string]string{volume.AnnSelectedNode: tt.node}, []string{diskFinalizer}
		pv.Spec.PersistentVolumeReclaimPolicy, pv.Status.Phase = tt.policy, tt.phase
		if tt.deleting {
			pv.DeletionTimestamp = new(metav1.Now())
		}
		if got := (place{node: "a"}).reclaimStep(pv); got != tt.want {
			t.Errorf("%+v: got %v", tt, got)
		}
	}
}

func TestLifeOfAVolume(t *testing.T) {
	env, ctx := testenv.New(t), t.Context()
	mgr, err := kubemanager.New(env.As("system:node:a", "paddock:nodes"), manager.Options{Controller: config.Controller{SkipNameValidation: new(true)}})
	testenv.Must(t, err)
	testenv.Must(t, Setup(mgr, "a", t.TempDir()))
	stopped := make(chan error, 1)
	go func() { stopped <- mgr.Start(ctx) }()
	t.Cleanup(func() { testenv.Must(t, <-stopped) })

	elsewhere, claim := scheduledClaim(env.Meta("elsewhere"), "b", "1Gi"), scheduledClaim(env.Meta("data"), "a", "1Gi")
	for _, c := range []client.Object{elsewhere, scheduledClaim(env.Meta("huge"), "a", "1Ei"), claim} {
		testenv.Must(t, env.Client.Create(ctx, c))
	}
	pv, key := &corev1.PersistentVolume{}, client.ObjectKey{Name: "pvc-" + string(claim.UID)}
	testenv.Eventually(t, func() error { return env.Client.Get(ctx, key, pv) })
	if !volume.IsVolumeBoundToClaim(pv, claim) {
		t.Errorf("claimRef = %v", pv.Spec.ClaimRef)
	}
	if on := func(node string) bool {
		return volume.CheckNodeAffinity(pv, map[string]string{corev1.LabelHostname: node}) == nil
	}; !on("a") || on("b") {
		t.Errorf("node affinity = %v", pv.Spec.NodeAffinity)
	}
	dir := pv.Spec.Local.Path
	if entries, err := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the disk's directory holds %v, %v", entries, err)
	}
	if err := env.Client.Get(ctx, client.ObjectKey{Name: "pvc-" + string(elsewhere.UID)}, &corev1.PersistentVolume{}); !apierrors.IsNotFound(err) {
		t.Errorf("another node's claim: %v", err)
	}
	testenv.Eventually(t, func() error {
		var events eventsv1.EventList
		err := env.Client.List(ctx, &events, client.InNamespace(env.Namespace))
		if len(events.Items) != 1 || !strings.Contains(events.Items[0].Note, "asks for 1Ei") {
			return errors.Join(err, fmt.Errorf("events = %v", events.Items))
		}
		return nil
	})

	controllerutil.RemoveFinalizer(pv, "kubernetes.io/pv-protection")
	testenv.Must(t, env.Client.Update(ctx, pv))
	testenv.Must(t, env.Client.Delete(ctx, claim))
	pv.Status.Phase = corev1.VolumeReleased
	testenv.Must(t, env.Client.Status().Update(ctx, pv))
	testenv.Eventually(t, func() error {
		if err := env.Client.Get(ctx, key, pv); !apierrors.IsNotFound(err) {
			return errors.Join(errors.New("the volume remains"), err)
		}
		return nil
	})
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the disk remains: %v", err)
	}
}

func TestANodeTouchesOnlyItsOwnVolumes(t *testing.T) {
	env, ctx := testenv.New(t), t.Context()
	node, err := kube.NewClient(env.As("system:node:c", "paddock:nodes"))
	testenv.Must(t, err)
	volumeOn := func(name string) *corev1.PersistentVolume {
		claim := scheduledClaim(env.Meta("data"), name, "1Gi")
		pv, err := place{node: name, dir: "/volumes"}.volumeFor(claim, &storagev1.StorageClass{}, 1<<40)
		testenv.Must(t, err)
		pv.Name = env.Namespace + name
		return pv
	}
	refused := func(err error) error {
		if !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), "pinned to it") {
			return errors.Join(errors.New("the policy did not refuse it"), err)
		}
		return nil
	}
	testenv.Eventually(t, func() error { return refused(node.Create(ctx, volumeOn("d"), client.DryRunAll)) })
	hostPath := volumeOn("c")
	hostPath.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/volumes"}}
	testenv.Must(t, refused(node.Create(ctx, hostPath)))
	other := volumeOn("d")
	testenv.Must(t, env.Client.Create(ctx, other))
	testenv.Must(t, refused(node.Update(ctx, other)))
	testenv.Must(t, refused(node.Delete(ctx, other)))
	testenv.Must(t, node.Create(ctx, volumeOn("c")))
	testenv.Must(t, node.Delete(ctx, volumeOn("c")))
}
