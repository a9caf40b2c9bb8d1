package pods

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/node/network"
	"paddock.dev/paddock/internal/node/runtime"
	"paddock.dev/paddock/internal/node/snapshot"
)

// fatalError fails the Pod. Any other error of a boot is retried.
type fatalError struct {
	reason string
	error
}

// waitingError is why a container, or with no name every container, cannot start yet.
type waitingError struct {
	container, reason string
	error
}

func (e *waitingError) Unwrap() error { return e.error }

// origin is the snapshot that a sandbox is restored from. It stays open, with memory reserved for it,
// until the last page is loaded.
type origin struct {
	*snapshot.Snapshot
	releaseMemory func()
}

func (o *origin) close() {
	o.Close()
	o.releaseMemory()
}

func (l *loop) startBoot() {
	w, ctx, bootCtx := l.worker, l.ctx, l.bootCtx
	l.spawn(func() func(*loop) {
		s, from, err := w.boot(ctx, bootCtx)
		return func(l *loop) {
			if l.starting = false; err == nil {
				if l.install(s); from != nil {
					l.awaitRestore(from)
				}
			} else if bootCtx.Err() == nil {
				l.bootFailed(err)
			}
		}
	})
}

func (l *loop) bootFailed(err error) {
	if fatal, ok := errors.AsType[*fatalError](err); ok {
		l.fail(fatal.reason, err.Error())
		return
	}
	waiting := &waitingError{reason: reasonCreateFailed}
	errors.As(err, &waiting)
	l.warn(waiting.reason, err.Error())
	l.state.waitFor(waiting.container, waitingReason(waiting.reason, err), err.Error())
	l.retry.fail(l.now)
}

// boot starts a sandbox for the Pod, from its snapshot if it has one. The sandbox's agents are
// listening when it returns, and no command has been started.
func (w *worker) boot(ctx, wanted context.Context) (_ *sandbox, _ *origin, err error) {
	if err := w.node.Memory.Check(ctx); err != nil {
		return nil, nil, &waitingError{reason: reasonMemoryPressure, error: err}
	}
	w.node.Runtime.ExpectStart()
	pod, began := w.current().pod, time.Now()
	if err := w.clear(); err != nil {
		return nil, nil, err
	}
	var from *origin
	defer func() {
		if err != nil && from != nil {
			from.close()
		}
		if err != nil && ctx.Err() == nil {
			err = errors.Join(err, w.clear())
		}
	}()

	// For a fork, this much overlaps the capture.
	attachment, err := w.node.Network.Attach(wanted, pod)
	if err != nil {
		return nil, nil, fmt.Errorf("attaching to the network: %w", err)
	}
	defer attachment.Close()
	w.update(func(s *state) { s.ip = attachment.IP.String() })
	if err := w.prepareVolumes(wanted); err != nil {
		return nil, nil, err
	}
	if from, err = w.openOrigin(wanted, pod); err != nil {
		return nil, nil, restoreFailed(pod, err)
	}
	record, images, err := w.pull(wanted, pod, from)
	if err != nil {
		return nil, nil, err
	}
	spec, err := w.describe(wanted, pod, images, attachment.IP)
	for _, c := range spec.Containers {
		defer c.Log.Close()
	}
	if err != nil {
		return nil, nil, err
	}
	spec.Build, spec.NetworkNamespace = record.Build, attachment.Path

	handle, err := w.start(wanted, pod, spec, from, began)
	if err != nil && from != nil {
		err = restoreFailed(pod, err)
	}
	if err != nil {
		return nil, nil, err
	}
	if err := record.write(w.dir); err != nil {
		return nil, nil, errors.Join(err, handle.Close())
	}
	return w.newSandbox(ctx, handle, record, images, attachment.IP), from, nil
}

// start waits for memory and for its turn, and calls the runtime.
func (w *worker) start(ctx context.Context, pod *corev1.Pod, spec *runtime.Spec, from *origin, began time.Time) (runtime.Sandbox, error) {
	w.do(func(l *loop) { l.starting = true })
	var checkpoint *runtime.Checkpoint
	if from != nil {
		release, err := w.node.Memory.Reserve(ctx, from.MemoryBytes)
		if err != nil {
			return nil, err
		}
		from.releaseMemory, checkpoint = release, &runtime.Checkpoint{Dir: from.Dir}
	}
	defer w.node.startSlots.acquire(ctx, pod)()
	prepared := time.Now()
	handle, err := w.node.Runtime.Start(ctx, spec, checkpoint)
	if err == nil {
		log.FromContext(ctx).Info("Started a sandbox", "restored", from != nil, "preparing", prepared.Sub(began), "runsc", time.Since(prepared))
	}
	return handle, err
}

// clear removes an earlier sandbox, or what there is of one.
func (w *worker) clear() error {
	if _, err := os.Stat(w.dir); errors.Is(err, os.ErrNotExist) {
		return os.MkdirAll(w.dir, 0o700)
	}
	return errors.Join(os.RemoveAll(recordPath(w.dir)), w.node.Runtime.Remove(string(w.uid), w.dir))
}

// openOrigin returns nil for a cold start.
func (w *worker) openOrigin(ctx context.Context, pod *corev1.Pod) (*origin, error) {
	name := pod.Annotations[paddock.SnapshotAnnotation]
	// A Pod that lost its memory has said so. It goes back to a named snapshot, which serves as its
	// image, but never to the moment of an old pause or fork.
	if earlier := w.current().state.restoredFrom; name == "" || earlier != "" && earlier != paddock.PurposeNamed {
		return nil, nil
	}
	saved, err := w.node.Snapshots.Open(ctx, types.NamespacedName{Namespace: pod.Namespace, Name: name})
	if err != nil {
		return nil, err
	}
	if w.node.Runtime.Has(saved.Build) {
		err = errors.Join(matches(pod, saved.Containers), w.node.Network.CheckConfined(pod.UID, saved.Confinement))
	} else {
		err = fmt.Errorf("this node lacks the gVisor build %s that took it", saved.Build)
	}
	if err != nil {
		saved.Close()
		return nil, err
	}
	return &origin{saved, func() {}}, nil
}

// matches checks that a Pod has the containers of a snapshot. runsc compares their users and mounts.
func matches(pod *corev1.Pod, saved []paddock.SnapshotContainer) error {
	var have, want []string
	for _, c := range startOrder(pod) {
		have = append(have, c.Name+"="+c.Image)
	}
	for _, c := range saved {
		want = append(want, c.Name+"="+c.Image)
	}
	if !slices.Equal(have, want) {
		return fmt.Errorf("it holds the containers %v, and the Pod has %v", want, have)
	}
	return nil
}

func restoreFailed(pod *corev1.Pod, err error) error {
	name := pod.Annotations[paddock.SnapshotAnnotation]
	err = fmt.Errorf("snapshot %q cannot be restored: %w", name, err)
	if replacedAtOnce(pod) {
		return &waitingError{reason: paddock.PodReasonRestoreFailed, error: err}
	}
	return &fatalError{paddock.PodReasonRestoreFailed, err}
}

// replacedAtOnce reports whether failing the Pod would only bring another like it, with no pause between.
func replacedAtOnce(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && slices.Contains([]string{"ReplicaSet", "ReplicationController", "StatefulSet"}, owner.Kind)
}

func (w *worker) prepareVolumes(ctx context.Context) error {
	v := w.current()
	if v.volumes != nil {
		return nil
	}
	volumes, err := w.node.Volumes.Prepare(ctx, v.pod, filepath.Join(w.dir, "volumes"))
	if err != nil {
		return &waitingError{reason: reasonConfigFailed, error: err}
	}
	w.do(func(l *loop) {
		l.volumes = volumes
		volumes.Update(l.pod)
	})
	return nil
}

// waitingReason turns a failure to set a Pod up into ordinary progress if the API server was to blame. Callers give
// up on a sandbox that has an obstacle, and this one is going to start as soon as the outage is over.
func waitingReason(reason string, err error) string {
	_, unreachable := errors.AsType[*url.Error](err)
	outage := unreachable || errors.Is(err, network.ErrPoliciesUnknown) ||
		apierrors.IsInternalError(err) || apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err) ||
		apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err)
	if outage && (reason == reasonCreateFailed || reason == reasonConfigFailed) {
		return reasonCreating
	}
	return reason
}

// maxSlotTime keeps a start that is slow, by a low CPU limit say, from holding up the others.
const maxSlotTime = 400 * time.Millisecond

// startSlots lets about as many sandboxes start at once as there are CPUs. gVisor spins while it waits
// for its own threads, so more at once take longer in all. Members of pools queue apart, so that nobody
// waits behind a refill.
type startSlots struct{ requested, pooled chan struct{} }

func newStartSlots() startSlots {
	return startSlots{make(chan struct{}, goruntime.NumCPU()+1), make(chan struct{}, goruntime.NumCPU()+1)}
}

// acquire waits for a slot, or for ctx to end.
func (s startSlots) acquire(ctx context.Context, pod *corev1.Pod) (release func()) {
	slots := s.requested
	if isPoolMember(pod) {
		slots = s.pooled
	}
	select {
	case <-ctx.Done():
		return func() {}
	case slots <- struct{}{}:
	}
	release = sync.OnceFunc(func() { <-slots })
	time.AfterFunc(maxSlotTime, release)
	return release
}

func isPoolMember(pod *corev1.Pod) bool { return pod.Labels[agentsv1.SandboxWarmPoolLabel] != "" }
