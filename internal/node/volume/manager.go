// Package volume puts a Pod's volumes on the host, for the runtime to mount into its sandbox.
package volume

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"
)

// Manager prepares the volumes of a node's Pods.
type Manager struct {
	client      kubernetes.Interface
	allocatable corev1.ResourceList
	storageDir  string
	clock       clock.Clock
	watches     watches
}

// NewManager returns a Manager for a node that can allocate so much. storageDir is the absolute
// path that storage.Setup was given: a claim whose volume is anywhere else is refused.
func NewManager(client kubernetes.Interface, allocatable corev1.ResourceList, storageDir string) *Manager {
	return &Manager{
		client:      client,
		allocatable: allocatable,
		storageDir:  filepath.Clean(storageDir),
		clock:       clock.RealClock{},
		watches:     watches{client: client, open: map[objectKey]*watched{}},
	}
}

// Prepare materialises the Pod's volumes under dir, and keeps them current until Close; ctx bounds
// only the preparation. After a restart it takes over what an earlier call left.
//
// Nothing is ever mounted under dir, so removing it cannot erase a claim.
func (m *Manager) Prepare(ctx context.Context, pod *corev1.Pod, dir string) (*Set, error) {
	s := newSet(ctx, m, pod, dir)
	if err := s.prepare(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Collect undoes the mounts of the Pods that keep does not want. It is for Pods that went while
// the daemon was down, and so have no Set to close.
func (m *Manager) Collect(keep func(pod types.UID) bool) error {
	pods, err := os.ReadDir(m.mountsDir(""))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, pod := range pods {
		if uid := types.UID(pod.Name()); !keep(uid) {
			err = errors.Join(err, unmountAll(m.mountsDir(uid)))
		}
	}
	if err != nil {
		return fmt.Errorf("collecting mounts: %w", err)
	}
	return nil
}

// mountsDir holds a Pod's mount points, and nothing else.
func (m *Manager) mountsDir(pod types.UID) string {
	return filepath.Join(m.storageDir, ".mounts", string(pod))
}
