package pods

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	events "k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	fakeclient "sigs.k8s.io/controller-runtime/pkg/client/fake"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/node/image"
	"paddock.dev/paddock/internal/node/memory"
	"paddock.dev/paddock/internal/node/network"
	"paddock.dev/paddock/internal/node/runtime"
	"paddock.dev/paddock/internal/node/runtime/fake"
	"paddock.dev/paddock/internal/node/snapshot"
	"paddock.dev/paddock/internal/node/volume"
	"paddock.dev/paddock/internal/storage/space"
	"paddock.dev/paddock/internal/testenv"
)

// testNode runs real workers and a real snapshot.Keeper on a fake runtime. It stands in for the API
// server's Pods, the network and the images, all of which outlast a restart of the daemon.
type testNode struct {
	*testing.T
	runtime   *fake.Runtime
	dir       string
	snapshots client.Client

	// These belong to the running daemon.
	ctx    context.Context
	pods   *Manager
	keeper *snapshot.Keeper
	stop   func()

	mu       sync.Mutex
	version  int
	objects  map[string]*corev1.Pod // by name, which is also the UID
	attached map[types.UID]netip.Addr
	// answer, unless it is 0, is the API server's answer to every request.
	answer int
	// requests counts the API server's requests by method.
	requests map[string]int
}

func newTestNode(t *testing.T) *testNode {
	t.Parallel()
	n := &testNode{
		T: t, runtime: fake.New(t), dir: t.TempDir(),
		objects: map[string]*corev1.Pod{}, attached: map[types.UID]netip.Addr{}, requests: map[string]int{},
		snapshots: fakeclient.NewClientBuilder().WithScheme(kube.Scheme).WithStatusSubresource(&paddock.SandboxSnapshot{}).Build(),
	}
	n.startDaemon()
	return n
}

// startDaemon follows the order of the real one.
func (n *testNode) startDaemon() {
	// There is no watch to tell the next daemon of a write that lands late, so each has a server that ends with it.
	server := httptest.NewServer(http.HandlerFunc(n.servePods))
	api := kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL, QPS: -1, ContentType: "application/json"})
	node := &Node{
		Dir: filepath.Join(n.dir, "pods"), API: api, Live: n.snapshots, Cache: n.snapshots, Events: &events.FakeRecorder{},
		Runtime: n.runtime, Images: n, Network: n, Volumes: volume.NewManager(api, nil, n.dir), Space: space.NewGuard(n.dir),
		Memory: memory.NewGuard(func() ([]runtime.Pool, error) { return nil, nil }),
	}
	testenv.Must(n.T, os.MkdirAll(node.Dir, 0o700))
	pods := NewManager(node)
	history, err := snapshot.OpenHistory(n.Context(), filepath.Join(n.dir, "checkpoints"))
	testenv.Must(n.T, err)
	keeper, err := snapshot.NewKeeper(snapshot.Config{Dir: filepath.Join(n.dir, "snapshots"), History: history, Node: "node", Client: n.snapshots, Sources: pods})
	testenv.Must(n.T, err)
	node.Snapshots = keeper
	ctx, cancel := context.WithCancel(context.WithoutCancel(n.Context()))
	n.ctx, n.pods, n.keeper, n.stop = ctx, pods, keeper, func() { cancel(); pods.Wait(); keeper.Wait(); server.Close() }
	context.AfterFunc(n.Context(), cancel) // Before the fake runtime's sandboxes are missed.
	n.Cleanup(n.stop)

	for _, pod := range locked(n, func() []*corev1.Pod { return slices.Collect(maps.Values(n.objects)) }) {
		pods.Observe(ctx, pod)
	}
	testenv.Must(n.T, pods.Sweep())
	var list paddock.SandboxSnapshotList
	testenv.Must(n.T, n.snapshots.List(ctx, &list))
	for i := range list.Items {
		keeper.Observe(ctx, &list.Items[i])
	}
	testenv.Must(n.T, keeper.Sweep())
}

func locked[T any](n *testNode, f func() T) T {
	n.mu.Lock()
	defer n.mu.Unlock()
	return f()
}

// store needs n.mu.
func (n *testNode) store(pod *corev1.Pod) *corev1.Pod {
	n.version++
	pod.ResourceVersion, n.objects[pod.Name] = strconv.Itoa(n.version), pod
	return pod
}

func (n *testNode) servePods(w http.ResponseWriter, r *http.Request) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.requests[r.Method]++
	name, update := filepath.Base(strings.TrimSuffix(r.URL.Path, "/status")), &corev1.Pod{}
	w.Header().Set("Content-Type", "application/json")
	switch stored := n.objects[name]; {
	case n.answer != 0:
		w.WriteHeader(n.answer)
	case stored == nil:
		w.WriteHeader(http.StatusNotFound)
	case r.Method == http.MethodDelete:
		delete(n.objects, name)
	case json.NewDecoder(r.Body).Decode(update) != nil || update.ResourceVersion != stored.ResourceVersion:
		w.WriteHeader(http.StatusConflict)
	default:
		_ = json.NewEncoder(w).Encode(n.store(update))
	}
}

func (n *testNode) setAnswer(code int) { locked(n, func() int { n.answer = code; return code }) }

func (n *testNode) Get(id string) (*image.Image, error) {
	img := &image.Image{ID: id, Rootfs: n.dir}
	img.Config.Cmd = []string{"run"}
	return img, nil
}

func (n *testNode) Ensure(_ context.Context, r image.Request) (*image.Image, error) {
	return n.Get(r.Name)
}

func (n *testNode) Attach(_ context.Context, pod *corev1.Pod) (*network.Attachment, error) {
	return locked(n, func() *network.Attachment {
		n.version++
		n.attached[pod.UID] = netip.AddrFrom4([4]byte{127, 1, byte(n.version >> 8), byte(n.version)})
		return &network.Attachment{IP: n.attached[pod.UID]}
	}), nil
}

func (n *testNode) Attached() map[types.UID]netip.Addr {
	return locked(n, func() map[types.UID]netip.Addr { return maps.Clone(n.attached) })
}

func (n *testNode) Detach(uid types.UID) error {
	return locked(n, func() error { delete(n.attached, uid); return nil })
}

func (*testNode) CheckConfined(types.UID, *agentsv1.Confinement) error { return nil }

func (n *testNode) Dial(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	for uid, ip := range n.Attached() {
		if ip == to.Addr() {
			return n.runtime.Sandbox(string(uid)).Dial(ctx, to.Port())
		}
	}
	return nil, syscall.EHOSTUNREACH
}

const oneContainer = `{containers: [{name: a}]}`

// create makes a Pod, which starts from a snapshot if one is named.
func (n *testNode) create(name, spec, from string) {
	pod := podOf(n, spec)
	pod.Name, pod.UID = name, types.UID(name)
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: "Sandbox", Name: name, UID: pod.UID, Controller: new(true)}}
	pod.Annotations = map[string]string{paddock.SnapshotAnnotation: from}
	pod.Spec.RestartPolicy = cmp.Or(pod.Spec.RestartPolicy, corev1.RestartPolicyAlways)
	pod.Spec.TerminationGracePeriodSeconds = new(int64(30))
	n.pods.Observe(n.ctx, locked(n, func() *corev1.Pod { return n.store(pod) }))
}

// run creates a Pod and waits for it to be Ready.
func (n *testNode) run(name, spec string) *fake.Sandbox {
	n.Helper()
	n.create(name, spec, "")
	n.awaitReady(name, true)
	return n.runtime.Sandbox(name)
}

func (n *testNode) pod(name string) *corev1.Pod {
	return locked(n, func() *corev1.Pod { return n.objects[name] })
}

func (n *testNode) edit(name string, change func(*corev1.Pod)) {
	n.pods.Observe(n.ctx, locked(n, func() *corev1.Pod {
		pod := n.objects[name].DeepCopy()
		change(pod)
		return n.store(pod)
	}))
}

func (n *testNode) deleteBox(grace int64) {
	n.edit("box", func(pod *corev1.Pod) { pod.DeletionGracePeriodSeconds = &grace })
}

// awaitBoxRemoved waits for the worker to delete the Pod's object, and checks that nothing is left.
func (n *testNode) awaitBoxRemoved() {
	n.Helper()
	const name = "box"
	uid := types.UID(name)
	n.eventually("Pod "+name+" is deleted", func() bool { return n.pod(name) == nil })
	_, err := os.Stat(filepath.Join(n.dir, "pods", name))
	if _, attached := n.Attached()[uid]; attached || !errors.Is(err, fs.ErrNotExist) || n.runtime.Sandbox(name) != nil {
		n.Errorf("Pod %s has left its address (%t), its directory (%v) or its sandbox", name, attached, err)
	}
	n.pods.Forget(n.ctx, &corev1.Pod{UID: uid})
	n.eventually("its worker ends", func() bool { return n.pods.worker(uid) == nil })
}

func (n *testNode) eventually(what string, condition func() bool) {
	n.Helper()
	if wait.PollUntilContextTimeout(n.Context(), 2*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return condition(), nil }) != nil {
		n.Fatalf("waited in vain until %s", what)
	}
}

func (n *testNode) awaitStatus(name, what string, condition func(*corev1.PodStatus) bool) *corev1.PodStatus {
	n.Helper()
	var status *corev1.PodStatus
	n.eventually("Pod "+name+" "+what, func() bool { status = &n.pod(name).Status; return condition(status) })
	return status
}

func (n *testNode) awaitReady(name string, ready bool) *corev1.PodStatus {
	n.Helper()
	return n.awaitStatus(name, fmt.Sprint("has Ready = ", ready), func(s *corev1.PodStatus) bool { return holds(s, corev1.PodReady) == ready })
}

func (n *testNode) awaitPhase(name string, phase corev1.PodPhase) *corev1.PodStatus {
	n.Helper()
	return n.awaitStatus(name, "is "+string(phase), func(s *corev1.PodStatus) bool { return s.Phase == phase })
}

func (n *testNode) awaitRestarts(name string, count int32) *corev1.PodStatus {
	n.Helper()
	return n.awaitStatus(name, fmt.Sprint("is Ready after restart ", count), func(s *corev1.PodStatus) bool {
		return holds(s, corev1.PodReady) && s.ContainerStatuses[0].RestartCount == count
	})
}

func (n *testNode) awaitFrozen(s *fake.Sandbox, frozen bool) {
	n.Helper()
	n.eventually(fmt.Sprint("Frozen = ", frozen), func() bool { return s.Edit(nil).Frozen == frozen })
}

func reasonOf(status *corev1.PodStatus, kind corev1.PodConditionType) string {
	for _, c := range status.Conditions {
		if c.Type == kind {
			return c.Reason
		}
	}
	return ""
}

func exit(s *fake.Sandbox, container int, code int32) {
	s.Edit(func(s *fake.State) { s.Commands[container].Ended, s.Commands[container].ExitCode = true, code })
}

// snapshot creates a SandboxSnapshot of a Pod.
func (n *testNode) snapshot(name, pod string, purpose paddock.SnapshotPurpose, edits ...func(*paddock.SandboxSnapshot)) *paddock.SandboxSnapshot {
	object := &paddock.SandboxSnapshot{Namespace: "team", Name: name, UID: types.UID(name), Spec: paddock.SandboxSnapshotSpec{
		SandboxName: pod, Purpose: purpose, Source: &paddock.SnapshotSource{NodeName: "node", SandboxUID: types.UID(pod), PodUID: types.UID(pod)},
	}}
	for _, edit := range edits {
		edit(object)
	}
	testenv.Must(n.T, n.snapshots.Create(n.ctx, object))
	n.keeper.Observe(n.ctx, object.DeepCopy())
	return object
}

// outcome waits for a snapshot's capture to end.
func (n *testNode) outcome(object *paddock.SandboxSnapshot) *metav1.Condition {
	n.Helper()
	n.eventually("snapshot "+object.Name+" has an outcome", func() bool {
		return n.snapshots.Get(n.ctx, client.ObjectKeyFromObject(object), object) == nil && object.Outcome() != nil
	})
	return object.Outcome()
}

// expect fails unless a snapshot's outcome has this in its message.
func (n *testNode) expect(object *paddock.SandboxSnapshot, message string) {
	n.Helper()
	if got := n.outcome(object).Message; !strings.Contains(got, message) {
		n.Fatalf("snapshot %s: got %q, want %q", object.Name, got, message)
	}
}

const captured = "is on disk"

func (n *testNode) deleteSnapshot(object *paddock.SandboxSnapshot) {
	testenv.Must(n.T, n.snapshots.Delete(n.ctx, object))
	n.keeper.Forget(n.ctx, object)
}

// hold blocks each such call of the runtime until proceed. reached waits for the first.
func (n *testNode) hold(op fake.Op) (reached, proceed func()) {
	var called atomic.Bool
	gate := make(chan struct{})
	n.runtime.Before(op, func(ctx context.Context) error {
		called.Store(true)
		select {
		case <-gate:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	return func() { n.Helper(); n.eventually(string(op)+" is called", called.Load) }, sync.OnceFunc(func() { close(gate) })
}

func (n *testNode) failNext(op fake.Op, err error) {
	n.runtime.Before(op, func(context.Context) error {
		n.runtime.Before(op, nil)
		return err
	})
}
