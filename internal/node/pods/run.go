package pods

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/node/gvisor"
	"paddock.dev/paddock/internal/node/image"
	"paddock.dev/paddock/internal/node/snapshot"
)

// run is one sandbox of a Pod. A Pod has another only if it loses this one.
type run struct {
	w          *worker
	sandbox    *gvisor.Sandbox
	record     record
	ip         netip.Addr
	containers []*container
	work       sync.WaitGroup

	// origin is open until the restore ends. It is nil after a cold start, and for an adopted sandbox.
	origin *snapshot.Snapshot
	// releaseMemory ends the reservation for origin's pages.
	releaseMemory func()
	adopted       bool

	// alive ends when the sandbox does, or the daemon.
	alive context.Context
	end   context.CancelCauseFunc

	// stillness is odd while a capture holds the sandbox still, and grows with each change, so that
	// a probe can tell whether one overlapped it.
	stillness atomic.Uint64

	capture sync.Mutex // one capture or thaw at a time
	// frozenBy is the snapshot that holds the sandbox frozen, if one does. Changing it needs both
	// capture and the worker's mu.
	frozenBy types.UID
	// stateDir holds the marker of a freeze, which must not need room on a disk that is full.
	stateDir string
}

func (w *worker) newRun(ctx context.Context, sandbox *gvisor.Sandbox, record record, images []*image.Image, ip netip.Addr) *run {
	r := &run{w: w, sandbox: sandbox, record: record, ip: ip, stateDir: sandbox.StateDir()}
	r.alive, r.end = context.WithCancelCause(ctx)
	pod := w.current()
	for i, spec := range startOrder(pod) {
		r.containers = append(r.containers, newContainer(r, spec, roleOf(pod, spec), images[i], gvisor.AgentPort(i)))
	}
	r.work.Go(func() {
		select {
		case <-sandbox.Exited():
			if trace := sandbox.Panic(); trace != "" {
				log.FromContext(ctx).Error(nil, "A sandbox's kernel crashed", "trace", trace)
			}
			r.end(cmp.Or(w.outOfMemory(), errors.New("the sandbox's kernel ended")))
		case <-r.alive.Done():
		}
	})
	r.recallFreeze()

	w.mu.Lock()
	defer w.mu.Unlock()
	for i, c := range r.containers {
		w.state.edit(c.spec.Name, func(status *corev1.ContainerStatus) {
			status.ImageID, status.ContainerID = images[i].ID, fmt.Sprintf("paddock://%s/%s", w.uid, c.spec.Name)
		})
	}
	w.state.waitFor("", startingReason(pod), "")
	w.run = r
	w.notify()
	return r
}

// supervise runs the Pod's containers in r until they are done, the Pod is no longer wanted, the
// sandbox is lost or the daemon stops. It leaves the killing of the sandbox to its caller.
func (w *worker) supervise(ctx, wanted context.Context, r *run) {
	wanted, stopRestarts := context.WithCancel(wanted)
	defer stopRestarts()
	defer context.AfterFunc(r.alive, stopRestarts)()
	limit := func() {
		r.capture.Lock()
		defer r.capture.Unlock()
		r.limit()
	}
	switch loading := r.origin != nil || r.record.RestoredFrom != "" && w.currentState().restoredFrom == ""; {
	case !loading && r.adopted: // The last daemon may have died during a capture.
		limit()
	case loading:
		r.work.Go(func() {
			r.awaitRestore()
			limit()
		})
	}
	done := make(chan struct{})
	r.work.Go(func() {
		defer close(done)
		r.runContainers(wanted)
	})
	select {
	case <-done:
	case <-wanted.Done():
	}
	stopRestarts()
	if ctx.Err() == nil && r.alive.Err() == nil { // A daemon that stops may end wanted before alive.
		r.stopGracefully()
	}

	lost := context.Cause(r.alive)
	w.mu.Lock()
	w.run = nil
	w.notify()
	w.mu.Unlock()
	r.end(nil)
	r.work.Wait()
	r.close()
	if lost == nil || ctx.Err() != nil || w.deleted.fired() || w.finished() {
		return
	}

	end := corev1.ContainerStateTerminated{ExitCode: exitKilled, Reason: reasonError, Message: lost.Error(), FinishedAt: seconds(time.Now())}
	if errors.Is(lost, errOutOfMemory) {
		end.Reason = reasonOutOfMemory
	}
	w.lose(end)
}

// lose records that the sandbox is gone, and its memory with it.
func (w *worker) lose(end corev1.ContainerStateTerminated) {
	pod, before, _ := w.watch()
	if pod.Annotations[paddock.SnapshotAnnotation] != "" && before.restoredFrom == "" {
		// In one step: a Pod that had merely ended would be taken to have used its snapshot up.
		w.updateForGood(func(s *state) {
			s.reason, s.message = paddock.PodReasonRestoreFailed, restoreFailed(pod, errors.New(end.Message)).Error()
			s.abandon(time.Now())
		})
		return
	}
	w.warn("SandboxLost", end.Message)
	w.updateForGood(func(s *state) { s.loseSandbox(pod, end) })
}

func (r *run) awaitRestore() {
	err := r.sandbox.AwaitRestore(r.alive)
	if r.origin != nil {
		if err == nil {
			err = r.origin.Recheck()
		}
		r.origin.Close()
		r.releaseMemory()
	}
	if err == nil {
		r.w.update(func(s *state) { s.restoredFrom = r.record.RestoredFrom })
	} else if !errors.Is(err, gvisor.ErrGone) {
		r.end(err)
	}
}

// runContainers starts each container in its turn, and returns when the Pod's work is over.
func (r *run) runContainers(wanted context.Context) {
	for _, c := range r.containers {
		if c.role == app {
			continue
		}
		r.work.Go(func() { c.keep(wanted) })
		select {
		case <-c.done:
		case <-c.outOfTheWay.Done():
		}
		if !c.outOfTheWay.fired() {
			return
		}
	}
	var apps sync.WaitGroup
	for _, c := range r.containers {
		if c.role == app {
			apps.Go(func() { c.keep(wanted) })
		}
	}
	apps.Wait()
}

// stopGracefully asks the containers to stop, sidecars last and in reverse, and waits for the grace
// period at most. A frozen sandbox has been saved, and must not run another instruction.
func (r *run) stopGracefully() {
	r.w.mu.Lock()
	pod, frozen := r.w.pod, r.frozenBy != ""
	r.w.mu.Unlock()
	grace := cmp.Or(pod.DeletionGracePeriodSeconds, pod.Spec.TerminationGracePeriodSeconds, new(int64))
	if frozen || *grace == 0 || r.w.overdue.fired() {
		return
	}
	ctx, cancel := context.WithTimeout(r.alive, time.Duration(*grace)*time.Second)
	defer cancel()
	defer context.AfterFunc(r.w.overdue, cancel)()

	var stopping sync.WaitGroup
	for _, c := range r.containers {
		if c.role != sidecar {
			stopping.Go(func() { c.stop(ctx) })
		}
	}
	stopping.Wait()
	for _, c := range slices.Backward(r.containers) {
		if c.role == sidecar {
			c.stop(ctx)
		}
	}
}

// dial connects to a port of the sandbox. A sandbox that is killed says no goodbye, so its
// connections are closed from here.
func (r *run) dial(ctx context.Context, port uint16) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.alive, cancel)()
	conn, err := r.w.node.Network.Dial(ctx, netip.AddrPortFrom(r.ip, port))
	if err != nil {
		return nil, err
	}
	tcp := conn.(*net.TCPConn)
	return &sandboxConn{tcp, context.AfterFunc(r.alive, func() { _ = tcp.Close() })}, nil
}

// dialServer is dial for a port that a user chose, which must not lead to an agent.
func (r *run) dialServer(ctx context.Context, port uint16) (net.Conn, error) {
	if gvisor.IsAgentPort(port) {
		return nil, fmt.Errorf("port %d is reserved", port)
	}
	return r.dial(ctx, port)
}

type sandboxConn struct {
	*net.TCPConn
	unwatch func() bool
}

func (c *sandboxConn) Close() error {
	c.unwatch()
	return c.TCPConn.Close()
}

func (r *run) close() {
	for _, c := range r.containers {
		c.agent.Close()
	}
	_ = r.sandbox.Close()
}
