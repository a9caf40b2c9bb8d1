package volume

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"paddock.dev/paddock/internal/node/podenv"
	"paddock.dev/paddock/internal/storage/disk"
	"paddock.dev/paddock/internal/storage/space"
)

// claimRoot is the directory of a disk that Pods see. It spares them lost+found.
const claimRoot = "data"

func (s *Set) diskMount(volumeName string) string {
	return filepath.Join(s.m.mountsDir(s.pod.Load().UID), volumeName)
}

func (s *Set) mountClaim(ctx context.Context, v corev1.Volume) error {
	pod, target := s.pod.Load(), s.diskMount(v.Name)
	dir, err := s.m.findDisk(ctx, pod.Namespace, v.PersistentVolumeClaim.ClaimName)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(target, 0o700); err != nil {
		return err
	}
	if err := mountOnce(target, func() error { return disk.Mount(ctx, dir, target) }); err != nil {
		return err
	}
	if !v.PersistentVolumeClaim.ReadOnly {
		s.mountMu.Lock()
		s.writable[target] = dir
		s.mountMu.Unlock()
	}
	root := filepath.Join(target, claimRoot)
	if err := makeClaimRoot(root); err != nil {
		return err
	}
	if gid := fsGroup(pod); gid != unchanged && !v.PersistentVolumeClaim.ReadOnly {
		return giveToGroup(ctx, root, gid, ptr.Deref(podSecurity(pod).FSGroupChangePolicy, corev1.FSGroupChangeAlways))
	}
	return nil
}

// Holdings lists what is in the claims that the Pod can write to.
func (s *Set) Holdings() (all []space.Holding) {
	pod := s.pod.Load()
	if !s.mountMu.TryLock() { // An unmount may take long.
		return nil
	}
	defer s.mountMu.Unlock()
	for target, dir := range s.writable {
		written, used := disk.Allocated(dir), disk.Used(target)
		all = append(all, space.Holding{ID: dir, Namespace: pod.Namespace, Writer: pod.UID, Bytes: max(written, used), Unwritten: max(used-written, 0)})
	}
	return all
}

// makeClaimRoot makes a new claim writable by any user, and keeps the mode of a used one.
func makeClaimRoot(root string) error {
	if _, err := os.Lstat(root); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return makeDir(root, 0o777, unchanged)
}

func (m *Manager) findDisk(ctx context.Context, namespace, claimName string) (string, error) {
	claim, err := podenv.OnceAllowed(ctx, apierrors.IsForbidden, func() (*corev1.PersistentVolumeClaim, error) {
		return m.client.CoreV1().PersistentVolumeClaims(namespace).Get(ctx, claimName, metav1.GetOptions{})
	})
	if err != nil {
		return "", fmt.Errorf("reading claim %q: %w", claimName, err)
	}
	if claim.Spec.VolumeName == "" {
		return "", fmt.Errorf("claim %q is not bound", claimName)
	}
	pv, err := podenv.OnceAllowed(ctx, apierrors.IsForbidden, func() (*corev1.PersistentVolume, error) {
		return m.client.CoreV1().PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
	})
	if err != nil {
		return "", fmt.Errorf("reading the volume of claim %q: %w", claimName, err)
	}
	return diskOf(claim, pv, m.storageDir)
}

func diskOf(claim *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume, storageDir string) (string, error) {
	switch ref, local := pv.Spec.ClaimRef, pv.Spec.Local; {
	case ref == nil || ref.UID != claim.UID: // A tenant can write any volume's name into a claim.
		return "", fmt.Errorf("claim %q is not bound", claim.Name)
	case local == nil || filepath.Dir(filepath.Clean(local.Path)) != storageDir:
		return "", fmt.Errorf("claim %q is not on this node's own storage, the only kind that it mounts", claim.Name)
	default:
		return filepath.Clean(local.Path), nil
	}
}

// giveToGroup makes everything under root writable by a group. Another Pod may be swapping entries
// for links meanwhile, which is harmless on a mount that follows none.
func giveToGroup(ctx context.Context, root string, gid int, policy corev1.PodFSGroupChangePolicy) error {
	if info, err := os.Lstat(root); err != nil || policy == corev1.FSGroupChangeOnRootMismatch && belongsTo(info, gid) {
		return err
	}
	// The root goes last, so that its state shows that a walk was finished.
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && path != root {
			err = regroup(path, gid)
		}
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ELOOP) || errors.Is(err, syscall.ENOTDIR) {
			err = nil
		}
		return cmp.Or(err, ctx.Err())
	})
	if err != nil {
		return fmt.Errorf("applying fsGroup: %w", err)
	}
	return regroup(root, gid)
}

func regroup(path string, gid int) error {
	info, err := os.Lstat(path)
	if err != nil || info.Mode().Type() == fs.ModeSymlink || belongsTo(info, gid) {
		return err
	}
	return errors.Join(os.Lchown(path, unchanged, gid), os.Chmod(path, groupMode(info.Mode())))
}

func belongsTo(info fs.FileInfo, gid int) bool {
	return int(info.Sys().(*syscall.Stat_t).Gid) == gid && info.Mode() == groupMode(info.Mode())
}

func groupMode(mode fs.FileMode) fs.FileMode {
	if mode.IsDir() {
		return mode | 0o770 | fs.ModeSetgid
	}
	return mode | 0o660
}
