package pods

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	goruntime "runtime"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	"paddock.dev/paddock/internal/node/network"
	"paddock.dev/paddock/internal/node/runtime"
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

func (l *loop) startBoot() {
	w, ctx, bootCtx, r := l.worker, l.ctx, l.bootCtx, l.recovery
	l.spawn(func() func(*loop) {
		s, from, err := w.boot(ctx, bootCtx, r)
		return func(l *loop) {
			if l.starting = false; err == nil {
				if l.install(s); from != nil {
					l.recovery.cause, l.recovery.latest = nil, from.attempt
					l.awaitRestore(from)
				}
			} else if bootCtx.Err() == nil && !l.recoveryFailed(err) {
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

// boot starts a sandbox for the Pod, from a checkpoint or its snapshot if it has one. The sandbox's
// agents are listening when it returns, and no command has been started.
func (w *worker) boot(ctx, wanted context.Context, r recovery) (_ *sandbox, _ *origin, err error) {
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
			if from.close(); from.forget != nil {
				from.forget()
			}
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
	if from, err = w.openOrigin(wanted, pod, r); err != nil {
		return nil, nil, err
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
		need := from.MemoryBytes
		if from.filesOnly {
			need = 0
		}
		release, err := w.node.Memory.Reserve(ctx, need)
		if err != nil && from.cause != nil {
			return nil, &waitingError{reason: reasonMemoryPressure, error: err}
		} else if err != nil {
			return nil, restoreFailed(pod, err)
		}
		from.releaseMemory, checkpoint = release, &runtime.Checkpoint{Dir: from.Dir, FilesOnly: from.filesOnly}
	}
	defer w.node.startSlots.acquire(ctx, pod)()
	prepared := time.Now()
	handle, err := w.node.Runtime.Start(ctx, spec, checkpoint)
	if err == nil {
		log.FromContext(ctx).Info("Started a sandbox", "restored", from != nil, "preparing", prepared.Sub(began), "runsc", time.Since(prepared))
	} else if from != nil {
		err = from.failed(pod, err)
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

func (s startSlots) acquire(ctx context.Context, pod *corev1.Pod) (release func()) {
	if isPoolMember(pod) {
		return acquire(ctx, s.pooled)
	}
	return acquire(ctx, s.requested)
}

// acquire waits for a slot, or for ctx to end. The slot is free again after maxSlotTime at most.
func acquire(ctx context.Context, slots chan struct{}) (release func()) {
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
