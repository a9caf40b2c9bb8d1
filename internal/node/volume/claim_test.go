package volume

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"paddock.dev/paddock/internal/storage/disk"
)

const claimVolume = `volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]`

func (n *node) createClaim() {
	name, size := n.Namespace, corev1.ResourceList{"storage": resource.MustParse("16Mi")}
	dir, modes := filepath.Join(n.manager.storageDir, name), []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	n.must(disk.Create(n.Context(), dir, disk.MinSize))
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: n.Meta("data"), Spec: corev1.PersistentVolumeClaimSpec{
		VolumeName: name, AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size},
	}}
	n.must(n.Client.Create(n.Context(), claim))
	n.must(n.Client.Create(n.Context(), &corev1.PersistentVolume{Name: name, Spec: corev1.PersistentVolumeSpec{
		AccessModes: modes, Capacity: size,
		ClaimRef:               &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
		PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: dir}},
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpExists}},
		}}}},
	}}))
}

func (n *node) wantMounts(want int) {
	n.Helper()
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(n.manager.storageDir))
	if n.must(err); len(mounts) != want {
		n.Errorf("%d mounts, want %d", len(mounts), want)
	}
}

func TestClaimOutlivesItsPods(t *testing.T) {
	n, dir, outside := newNode(t), t.TempDir(), t.TempDir()
	n.createClaim()
	n.must(os.WriteFile(filepath.Join(outside, "file"), nil, 0o600))
	pod, whole, part := n.createPod(`{`+claimVolume+`}`), corev1.VolumeMount{Name: "v"}, corev1.VolumeMount{Name: "v", SubPathExpr: "pods/$(POD)"}
	first := n.prepare(pod, dir)
	n.must(os.WriteFile(filepath.Join(n.source(first, part), "file"), []byte("kept"), 0o600))
	n.must(os.Symlink(outside, filepath.Join(n.source(first, whole), "link")))

	n.source(n.prepare(pod, dir), part) // as after a restart
	n.wantMounts(2)
	n.must(os.RemoveAll(dir))
	n.must(first.Close())
	n.wantMounts(0)

	second := n.prepare(n.createPod(`{securityContext: {fsGroup: 6}, `+claimVolume+`}`), t.TempDir())
	n.must(holds(n.source(second, whole), map[string]string{
		"pods": "2777 0:6", "pods/box": "2777 0:6", "pods/box/file": "660 0:6 kept", "link": "777 0:0",
	}))
	n.must(holds(outside, map[string]string{"file": "600 0:0"}))

	n.must(n.manager.Collect(func(types.UID) bool { return true }))
	n.wantMounts(1)
	n.must(n.manager.Collect(func(types.UID) bool { return false }))
	n.wantMounts(0)
}

func TestSubPathStaysInTheClaim(t *testing.T) {
	n, outside := newNode(t), t.TempDir()
	n.createClaim()
	set := n.prepare(n.createPod(`{`+claimVolume+`}`), t.TempDir())
	root := n.source(set, corev1.VolumeMount{Name: "v"})
	n.must(os.Symlink(outside, root+"/absolute"))
	n.must(os.Symlink("..", root+"/up"))
	n.must(unix.Mkfifo(root+"/fifo", 0o600))
	for _, sub := range []string{"absolute", "absolute/new", "up", "up/new", "fifo"} {
		if m, err := set.Mount(corev1.VolumeMount{Name: "v", SubPath: sub}, nil); err == nil {
			t.Errorf("%s gave %+v", sub, m)
		}
	}

	pinned := n.source(set, corev1.VolumeMount{Name: "v", SubPath: "dir"})
	n.must(os.Rename(root+"/dir", root+"/moved"))
	n.must(os.Symlink(outside, root+"/dir"))
	n.must(os.WriteFile(pinned+"/file", []byte("inside"), 0o600))
	n.must(holds(outside, map[string]string{}))

	n.must(os.Symlink("moved", root+"/alias"))
	if data, err := os.ReadFile(n.source(set, corev1.VolumeMount{Name: "v", SubPath: "alias/file"})); string(data) != "inside" {
		t.Errorf("a file through a link within the claim: %q, %v", data, err)
	}
}

func TestDiskOf(t *testing.T) {
	claim := &corev1.PersistentVolumeClaim{UID: "mine"}
	for _, tt := range []struct {
		owner      types.UID
		path, want string
	}{
		{"mine", "/store/pv", "/store/pv"},
		{"theirs", "/store/pv", ""},
		{"mine", "/store", ""},
		{"mine", "/store/../etc", ""},
		{"mine", "/storefront/pv", ""},
		{"mine", "", ""},
	} {
		pv := &corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{ClaimRef: &corev1.ObjectReference{UID: tt.owner}}}
		if tt.path != "" {
			pv.Spec.Local = &corev1.LocalVolumeSource{Path: tt.path}
		}
		if got, err := diskOf(claim, pv, "/store"); got != tt.want || (err == nil) != (tt.want != "") {
			t.Errorf("%+v gave %q, %v", tt, got, err)
		}
	}
}
