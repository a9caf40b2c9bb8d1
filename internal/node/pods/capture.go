package pods

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"paddock.dev/paddock/internal/agent/gen/processpb"
	"paddock.dev/paddock/internal/node/runtime"
	"paddock.dev/paddock/internal/node/snapshot"
)

const (
	// fullDisk stands in for a snapshot as what holds a sandbox frozen, when that is for the disk's sake.
	fullDisk types.UID = "full-disk"

	reasonUnresponsive  = "KernelUnresponsive"
	reasonDiskPressure  = "DiskPressure"
	diskPressureMessage = "frozen, with nothing lost, because it kept writing when its namespace had its share of the node's disk; " +
		"it runs on once sandboxes, snapshots or claims are deleted or the disk has more room"
)

// freezer says why a sandbox should be frozen, and whether it is. Requests change the first two
// fields, and only driveKernel acts on them.
type freezer struct {
	// pausedBy is the snapshot of a pause, from its freeze until it is released. A later pause takes over.
	pausedBy types.UID
	// overDiskShare is true while the sandbox must not write any more.
	overDiskShare bool

	// frozenBy is set from the start of a freeze to the end of its thaw.
	frozenBy types.UID
	saving   bool
	// freezeSeq counts freezes and saves, so that a probe can tell whether one overlapped it.
	freezeSeq uint64
}

// holder is what the sandbox should be frozen for, or "" if it should run.
func (f freezer) holder() types.UID {
	if f.pausedBy == "" && f.overDiskShare {
		return fullDisk
	}
	return f.pausedBy
}

// suspended reports whether the sandbox's processes may be standing still.
func (f freezer) suspended() bool { return f.frozenBy != "" || f.saving }

// capture is a request to save the sandbox.
type capture struct {
	snapshot types.UID
	to       runtime.Checkpoint
	pause    bool
	// move is true if the sandbox's calls get time to finish.
	move  bool
	drain drain
	// moment is when its save began. It has all that was done before.
	moment time.Time
	result chan error // has room for the one answer
}

// Capture implements snapshot.Sources. It waits for a sandbox that is starting.
func (m *Manager) Capture(ctx context.Context, request snapshot.Request, dir string) (contents snapshot.Contents, moment time.Time, _ error) {
	w := m.worker(request.Pod)
	if w == nil {
		return contents, moment, snapshot.ErrSourceUnavailable
	}
	// Permission to take a snapshot was checked against the Sandbox's name, so it must reach no other's Pod.
	if owner, _ := ownerOf(w.current().pod); owner != request.Owner {
		return contents, moment, snapshot.ErrSourceUnavailable
	}
	s, err := w.awaitRunning(ctx)
	if err != nil {
		return contents, moment, err
	}
	s.captureBegan.Store(time.Now().UnixNano())
	size, err := s.Footprint()
	if err != nil {
		return contents, moment, fmt.Errorf("measuring the sandbox: %w", err)
	}
	to, release, err := s.reserve(ctx, request, dir, size)
	if err != nil {
		return contents, moment, err
	}
	defer release()

	s.refreshSession(ctx)
	s.unshared.Store(request.ID)
	c := &capture{snapshot: request.ID, to: to, pause: request.Pause, move: request.Move, result: make(chan error, 1)}
	w.do(func(l *loop) {
		if l.sandbox == s {
			l.run.captures = append(l.run.captures, c)
		} else {
			c.result <- snapshot.ErrSourceUnavailable
		}
	})
	select { // Not for ctx: the kernel would go on saving, and Release must come after the freeze.
	case err = <-c.result:
	case <-w.done:
		err = snapshot.ErrSourceUnavailable
	}
	if err == nil {
		err = writeSession(dir, *s.session.Load())
	}
	if err != nil {
		return contents, moment, fmt.Errorf("saving the sandbox: %w", err)
	}
	contents = s.record.Contents
	after, _ := s.Footprint() // The checkpoint is sound even if the sandbox has just ended.
	contents.MemoryBytes, contents.FilesOnly = max(size.MemoryBytes, after.SavedMemoryBytes), request.FilesOnly
	return contents, c.moment, nil
}

// reserve sets room aside for a capture.
func (s *sandbox) reserve(ctx context.Context, request snapshot.Request, dir string, size runtime.Footprint) (_ runtime.Checkpoint, release func(), _ error) {
	guard, own := s.w.node.Space, size.MemoryBytes+size.DiskBytes
	changed := own
	if request.FilesOnly {
		changed = size.DiskBytes
	}
	for request.Optional && guard.Spare(dir, request.Namespace, 0, changed) < changed {
		if !guard.MakeRoomFor(dir, request.Namespace, 2*changed, false) {
			return runtime.Checkpoint{}, nil, fmt.Errorf("%w: the namespace is too near its share of the node's disk", unix.ENOSPC)
		}
	}
	to := runtime.Checkpoint{Dir: dir, FilesOnly: request.FilesOnly, MergeBytes: guard.Spare(dir, request.Namespace, changed, s.LayerBytes()-own)}
	release, err := guard.Reserve(ctx, dir, request.Namespace, changed+to.MergeBytes)
	return to, release, err
}

// Release implements snapshot.Sources. An unresponsive sandbox is thawed whenever it goes on, and does
// not keep the failure of its snapshot from being reported.
func (m *Manager) Release(pod, snapshot types.UID) {
	if s := m.sandboxOf(pod); s != nil {
		s.unshared.CompareAndSwap(snapshot, types.UID(""))
	}
	if w := m.worker(pod); w != nil {
		w.do(func(l *loop) { l.unpause(snapshot) })
		w.awaitFor(5*time.Second, func(v *view) bool { return v.frozenBy != snapshot || v.deleted || v.state.unresponsive })
	}
}

// unpause leaves a Pod that is being deleted frozen, since its snapshot may have been restored.
func (l *loop) unpause(snapshot types.UID) {
	if l.pausedBy == snapshot && !l.deleted {
		l.pausedBy = ""
	}
}

// awaitRunning takes a sandbox that is frozen for a pause as it is: a container of it that is waiting
// to start would wait for ever. The status that an earlier daemon left says nothing until adoption is over.
func (w *worker) awaitRunning(ctx context.Context) (*sandbox, error) {
	runs := func(v *view) bool {
		return v.sandbox != nil && (v.pausedBy != "" || v.state.phase(v.pod) == corev1.PodRunning && !v.state.isStarting())
	}
	v, err := w.await(ctx, func(v *view) bool { return !v.wanted() || runs(v) || v.stage != adopting && v.state.obstacle() != nil })
	switch {
	case err != nil:
		return nil, err
	case !v.wanted():
		return nil, snapshot.ErrSourceUnavailable
	case runs(v):
		return v.sandbox, nil
	}
	return nil, fmt.Errorf("%w: %s", snapshot.ErrSourceUnavailable, v.state.obstacle().Message)
}

// driveKernel starts the next freeze, thaw, change of limits or step of a capture, one at a time.
func (l *loop) driveKernel() {
	s := l.sandbox
	for len(l.run.captures) > 0 && !l.run.kernelBusy && l.run.captures[0].pause && !l.wanted() {
		l.answerCapture(l.run.captures[0], snapshot.ErrSourceUnavailable)
	}
	if l.state.unresponsive {
		l.failCaptures(runtime.ErrStalled)
	}
	var c *capture
	if len(l.run.captures) > 0 {
		c = l.run.captures[0]
	}
	switch {
	case l.run.kernelBusy:
	case l.holder() != l.frozenBy:
		l.changeFreeze()
	case l.run.limitsDue:
		l.run.limitsDue = false
		l.callKernel(func() error { s.limit(); return nil }, func(*loop, error) {})
	case c == nil:
	case c.move && l.frozenBy == "" && !l.drained(&c.drain):
	case c.pause && l.pausedBy != c.snapshot:
		l.pausedBy = c.snapshot
		l.changeFreeze()
	default:
		l.saving, l.freezeSeq, c.moment = true, l.freezeSeq+1, time.Now()
		l.callKernel(func() error { defer s.limit(); return s.Save(s.alive, c.to) }, func(l *loop, err error) {
			l.saving = false
			l.answerCapture(c, err)
		})
	}
	l.state.diskPressure = l.frozenBy == fullDisk || l.frozenBy != "" && l.overDiskShare
}

// callKernel makes one call as a task. One that stalls is left to end by itself, since a freeze must
// reach the kernel before its thaw, and a save needs its limits lifted. Until then the Pod is not
// Ready, and captures fail.
func (l *loop) callKernel(call func() error, report func(*loop, error)) {
	s := l.sandbox
	l.run.kernelBusy = true
	l.spawn(func() func(*loop) {
		progressing, stop := s.WhileProgressing(s.alive)
		var watchdog sync.WaitGroup
		watchdog.Go(func() {
			if <-progressing.Done(); errors.Is(context.Cause(progressing), runtime.ErrStalled) {
				s.w.warn(reasonUnresponsive, "While it was being frozen or saved, "+runtime.ErrStalled.Error())
				s.w.update(func(s *state) { s.unresponsive = true })
			}
		})
		err := call()
		stop()
		watchdog.Wait()
		return func(l *loop) {
			l.run.kernelBusy, l.state.unresponsive = false, false
			report(l, err)
		}
	})
}

// changeFreeze freezes the sandbox, thaws it, or hands a frozen one over to another holder.
func (l *loop) changeFreeze() {
	s, from, to := l.sandbox, l.frozenBy, l.holder()
	if to == "" {
		l.callKernel(s.thaw, func(l *loop, err error) {
			if l.frozenBy = ""; err != nil && s.alive.Err() == nil {
				log.FromContext(l.ctx).Error(err, "Thawing a sandbox")
			}
		})
		return
	}
	l.frozenBy, l.freezeSeq = to, l.freezeSeq+1
	l.callKernel(func() error { return s.freeze(from, to) }, func(l *loop, err error) {
		switch {
		case err == nil && to == fullDisk:
			l.warn(reasonDiskPressure, "The sandbox is "+diskPressureMessage)
		case err != nil && to == fullDisk: // The disk's guard asks again.
			log.FromContext(l.ctx).Error(err, "Freezing a sandbox that is filling the disk")
			l.frozenBy, l.overDiskShare = from, false
		case err != nil:
			if l.frozenBy, l.pausedBy = from, from; from == fullDisk {
				l.pausedBy = ""
			}
			l.failCaptures(err)
		}
	})
}

// answerCapture does nothing if c has been answered.
func (l *loop) answerCapture(c *capture, err error) {
	if len(l.run.captures) > 0 && l.run.captures[0] == c {
		l.run.captures = l.run.captures[1:]
		c.result <- err
	}
}

func (l *loop) failCaptures(err error) {
	for _, c := range l.run.captures {
		l.answerCapture(c, err)
	}
}

// freezeMarker names what holds the sandbox frozen, for the next daemon.
func (s *sandbox) freezeMarker() string { return filepath.Join(s.StateDir(), "frozen") }

func (s *sandbox) freeze(from, to types.UID) error {
	if err := os.WriteFile(s.freezeMarker(), []byte(to), 0o600); err != nil || from != "" {
		return err
	}
	return s.Freeze(s.alive)
}

func (s *sandbox) thaw() error {
	if err := s.Thaw(s.alive); err != nil {
		return err
	}
	return os.RemoveAll(s.freezeMarker())
}

// frozenBy finds out whether an earlier daemon left the sandbox frozen. It may have died between
// writing the marker and freezing, and thawing what is not frozen would crash it. The runtime cannot
// tell a frozen sandbox from a running one, so the agent is asked.
func (s *sandbox) frozenBy() types.UID {
	holder, err := os.ReadFile(s.freezeMarker())
	if err != nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(s.alive, 5*time.Second)
	defer cancel()
	if _, err := call(ctx, s.containers[0], s.containers[0].agent.Process.List, &processpb.ListRequest{}); err != nil {
		return types.UID(holder)
	}
	_ = os.Remove(s.freezeMarker())
	return ""
}

// limit reports a failure as an event, since the sandbox and its snapshot are sound all the same.
func (s *sandbox) limit() {
	if s.alive.Err() != nil { // A save may still be under way. The next daemon sees to it.
		return
	}
	if err := s.Limit(); err != nil && !errors.Is(err, runtime.ErrGone) {
		log.FromContext(s.alive).Error(err, "Limiting a sandbox")
		s.w.warn("FailedLimits", "The sandbox's cgroup has no limits until its next snapshot: "+err.Error())
	}
}
