// Package pods runs the Pods that are bound to a Paddock node, each in a sandbox.
//
// Every Pod has a worker, keyed by UID because a resumed sandbox reuses its Pod's name. One goroutine
// of the worker, the loop in loop.go, owns the Pod's state. It never blocks: booting, saving, probing
// and all other slow work is done by tasks, which report back to it. The rules that change the state
// and turn it into a Pod's status are pure, in state.go and status.go.
package pods

import (
	"context"
	"errors"
	"maps"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	events "k8s.io/client-go/tools/record"
	"k8s.io/component-helpers/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	"paddock.dev/paddock/internal/node/image"
	"paddock.dev/paddock/internal/node/memory"
	"paddock.dev/paddock/internal/node/network"
	"paddock.dev/paddock/internal/node/runtime"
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

	Runtime   runtime.Runtime
	Images    Images
	Network   Network
	Snapshots *snapshot.Keeper
	Volumes   *volume.Manager
	Space     *space.Guard
	Memory    *memory.Guard

	startSlots startSlots
	// checkpointSlots spreads out the periodic checkpoints of sandboxes that started together.
	checkpointSlots chan struct{}
}

// Images is what workers need of an image.Store.
type Images interface {
	Get(id string) (*image.Image, error)
	Ensure(context.Context, image.Request) (*image.Image, error)
}

// Network is what workers need of a network.Network.
type Network interface {
	Attach(context.Context, *corev1.Pod) (*network.Attachment, error)
	Attached() map[types.UID]netip.Addr
	CheckConfined(types.UID, *agentsv1.Confinement) error
	Detach(types.UID) error
	Dial(context.Context, netip.AddrPort) (net.Conn, error)
}

// DNS is the cluster's name service.
type DNS struct {
	Server netip.Addr
	Domain string
}

// Defaults apply to the Pods that do not say otherwise.
type Defaults struct {
	MemoryBytes, DiskBytes int64
	// CheckpointInterval is zero for none.
	CheckpointInterval time.Duration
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
	node.startSlots, node.checkpointSlots = newStartSlots(), make(chan struct{}, goruntime.NumCPU()/2+1)
	return &Manager{node: node, workers: map[types.UID]*worker{}, byName: map[types.NamespacedName]*worker{}}
}

// Observe takes note of a new or changed Pod. When ctx ends its worker stops, and its sandbox runs on.
// Calls must not overlap.
func (m *Manager) Observe(ctx context.Context, pod *corev1.Pod) {
	if w := m.worker(pod.UID); w != nil {
		w.do(func(l *loop) { l.observe(pod) })
		return
	}
	l := newLoop(ctx, m.node, pod)
	w, name := l.worker, client.ObjectKeyFromObject(pod)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.workers[pod.UID], m.byName[name] = w, w
	m.work.Go(func() {
		l.work()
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
		w.do((*loop).forget)
	}
}

// Sweep removes what is left of Pods that were deleted while the daemon was down. Call it once every
// existing Pod has been observed.
func (m *Manager) Sweep() error {
	dirs, err := os.ReadDir(m.node.Dir)
	for _, dir := range dirs {
		if uid := types.UID(dir.Name()); m.worker(uid) == nil {
			path := filepath.Join(m.node.Dir, dir.Name())
			err = errors.Join(err, m.node.Runtime.Remove(string(uid), path), os.RemoveAll(path))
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
		if v := w.current(); v.sandbox != nil {
			all = append(all, v.sandbox.record.Contents)
		} else if record, err := readRecord(w.dir); err == nil && !v.finished() {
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

// withSandboxes returns the views of the Pods that have a sandbox, frozen or not.
func (m *Manager) withSandboxes() (views []*view) {
	for _, w := range m.allWorkers() {
		if v := w.current(); v.hasSandbox() {
			views = append(views, v)
		}
	}
	return views
}

// Holdings lists what the sandboxes have written, in themselves and in their claims.
func (m *Manager) Holdings() (all []space.Holding) {
	for _, v := range m.withSandboxes() {
		if size, err := v.sandbox.Footprint(); err == nil { // Otherwise it is ending.
			all = append(all, space.Holding{ID: string(v.pod.UID), Namespace: v.pod.Namespace, Writer: v.pod.UID, Bytes: size.DiskBytes})
		}
		if v.volumes != nil {
			all = append(all, v.volumes.Holdings()...)
		}
	}
	return all
}

// FreezeForDisk freezes these Pods, and thaws the others that it has frozen. It waits for neither.
func (m *Manager) FreezeForDisk(pods map[types.UID]bool) {
	for _, v := range m.withSandboxes() {
		if over := pods[v.pod.UID]; over != v.overDiskShare {
			v.sandbox.w.do(func(l *loop) { l.overDiskShare = over && l.sandbox == v.sandbox })
		}
	}
}

// Killable lists the sandboxes in which killing a process would free its memory: not one that is
// frozen or being saved.
func (m *Manager) Killable() (all []memory.Sandbox) {
	for _, v := range m.withSandboxes() {
		if !v.suspended() {
			requests := resource.PodRequests(v.pod, resource.PodResourcesOptions{})
			all = append(all, memory.Sandbox{Memory: v.sandbox, UID: v.pod.UID, RequestBytes: requests.Memory().Value(), Killed: func() {
				v.sandbox.w.warn(reasonMemoryPressure, "The sandbox's largest process was killed, because the node ran out of memory")
			}})
		}
	}
	return all
}
