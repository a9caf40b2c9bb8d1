// Package pods runs the Pods that are bound to a Paddock node, each in a gVisor sandbox.
//
// Every Pod has a worker, keyed by UID because a resumed sandbox reuses its Pod's name. A worker
// boots or adopts the sandbox, keeps its containers running, and reports. What it has seen is a
// state; the rules that change one and turn it into a Pod's status are pure, in state.go and
// status.go.
package pods

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	events "k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"paddock.dev/paddock/internal/node/gvisor"
	"paddock.dev/paddock/internal/node/image"
	"paddock.dev/paddock/internal/node/memory"
	"paddock.dev/paddock/internal/node/network"
	"paddock.dev/paddock/internal/node/snapshot"
	"paddock.dev/paddock/internal/node/volume"
	"paddock.dev/paddock/internal/storage/space"
)

// Node is what the workers of one node share.
type Node struct {
	// Dir holds a directory for each Pod.
	Dir         string
	HostIP      string
	Allocatable corev1.ResourceList
	DNS         DNS
	Defaults    Defaults
	// BesideKubelet is true if the host has a kubelet, which runs its share of each DaemonSet.
	BesideKubelet bool

	API kubernetes.Interface
	// Live reads from the API server, and Cache reads Services from memory.
	Live, Cache client.Reader
	Events      events.EventRecorder

	Host      *gvisor.Host
	Images    *image.Store
	Network   *network.Network
	Snapshots *snapshot.Keeper
	Volumes   *volume.Manager
	Space     *space.Guard
	Memory    *memory.Guard

	turns turns
}

// DNS is the cluster's name service.
type DNS struct {
	Server netip.Addr
	Domain string
}

// Defaults bound the containers that set no limit of their own.
type Defaults struct {
	MemoryBytes, DiskBytes int64
}

// Manager keeps a worker for each Pod of a node.
type Manager struct {
	node *Node
	work sync.WaitGroup

	mu      sync.Mutex
	workers map[types.UID]*worker
	byName  map[types.NamespacedName]*worker
}

// NewManager returns a Manager that has no Pods yet.
func NewManager(node *Node) *Manager {
	node.turns = newTurns()
	return &Manager{node: node, workers: map[types.UID]*worker{}, byName: map[types.NamespacedName]*worker{}}
}

// Observe takes note of a new or changed Pod. When ctx ends its worker stops, and its sandbox runs on.
func (m *Manager) Observe(ctx context.Context, pod *corev1.Pod) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if w := m.workers[pod.UID]; w != nil {
		w.observe(pod)
		return
	}
	w, name := newWorker(m.node, pod), client.ObjectKeyFromObject(pod)
	m.workers[pod.UID], m.byName[name] = w, w
	m.work.Go(func() {
		w.work(ctx)
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.workers, pod.UID)
		if m.byName[name] == w {
			delete(m.byName, name)
		}
	})
}

// Forget ends a Pod whose object is gone.
func (m *Manager) Forget(_ context.Context, pod *corev1.Pod) {
	if w := m.worker(pod.UID); w != nil {
		w.forget()
	}
}

// Sweep removes what is left of Pods that were deleted while the daemon was down. Call it once every
// existing Pod has been observed.
func (m *Manager) Sweep() error {
	dirs, err := os.ReadDir(m.node.Dir)
	for _, dir := range dirs {
		if uid := types.UID(dir.Name()); m.worker(uid) == nil {
			path := filepath.Join(m.node.Dir, dir.Name())
			err = errors.Join(err, gvisor.Remove(string(uid), path), os.RemoveAll(path))
		}
	}
	for uid := range m.node.Network.Attached() {
		if m.worker(uid) == nil {
			err = errors.Join(err, m.node.Network.Detach(uid))
		}
	}
	return errors.Join(err, m.node.Volumes.Collect(func(uid types.UID) bool { return m.worker(uid) != nil }))
}

// Contents lists what the sandboxes need, those too that are yet to be adopted, so that it is kept
// from clean-up.
func (m *Manager) Contents() (all []snapshot.Contents) {
	for _, w := range m.allWorkers() {
		if s, _ := w.sandbox(); s != nil {
			all = append(all, s.run.record.Contents)
		} else if record, err := readRecord(w.dir); err == nil && !w.finished() {
			all = append(all, record.Contents)
		}
	}
	return all
}

// Wait returns when the workers, whose context has ended, have stopped.
func (m *Manager) Wait() { m.work.Wait() }

func (m *Manager) worker(uid types.UID) *worker {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.workers[uid]
}

func (m *Manager) allWorkers() []*worker {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.workers))
}

// StopAll kills the sandbox of every Pod under dir, for a node whose daemon is not running. The next
// daemon treats it as a restart of the machine.
func StopAll(dir string) error {
	dirs, err := os.ReadDir(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	for _, pod := range dirs {
		err = errors.Join(err, gvisor.Remove(pod.Name(), filepath.Join(dir, pod.Name())))
	}
	gvisor.Tidy()
	return err
}
