package pods

import (
	"errors"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/node/snapshot"
	"paddock.dev/paddock/internal/placement"
)

// A Pod whose sandbox ends goes back to its newest checkpoint. If that is damaged, or the sandbox ends
// again at once, it tries that checkpoint's files alone, and then the one before. No attempt is made twice.

// maxDeaths is how many attempts may die before the workload is taken to be the cause.
const maxDeaths = 6

// attempt is one way to recover.
type attempt struct {
	id        string
	filesOnly bool
}

// outcome is how an attempt has failed.
type outcome int

const (
	untried outcome = iota
	damaged         // It could not be opened, which says nothing of older checkpoints.
	died
)

// recovery is what the loop keeps about a Pod's return to a checkpoint.
type recovery struct {
	// cause is how the last sandbox ended. It is nil unless the next is to come from a checkpoint.
	cause *corev1.ContainerStateTerminated
	// latest is the attempt that the present sandbox came from, if it did.
	latest attempt
	failed map[attempt]outcome
}

func (r *recovery) fail(a attempt, how outcome) {
	r.failed = maps.Clone(r.failed) // A boot may be reading it.
	if r.failed == nil {
		r.failed = map[attempt]outcome{}
	}
	r.failed[a] = how
}

// option is a checkpoint, with the ways in which a Pod may use it.
type option struct {
	id            string
	memory, files bool
}

// nextAttempt chooses among options, which are newest first.
func nextAttempt(options []option, failed map[attempt]outcome) (_ attempt, ok bool) {
	deaths := 0
	for _, how := range failed {
		if how == died {
			deaths++
		}
	}
	if deaths >= maxDeaths {
		return attempt{}, false
	}
	for _, o := range options {
		whole, files := attempt{o.id, false}, attempt{o.id, true}
		switch {
		case o.memory && failed[whole] == untried:
			return whole, true
		case o.files && failed[files] == untried:
			return files, true
		}
	}
	return attempt{}, false
}

// mayHaveMemory reports whether a Pod that goes back to a saved state may keep its processes. They
// must not be older than a volume, or have been started for another spec.
func mayHaveMemory(pod *corev1.Pod, saved snapshot.Contents, samePod bool) bool {
	var blueprint agentsv1.SandboxBlueprint
	blueprint.PodTemplate.Spec = pod.Spec
	return !saved.FilesOnly && placement.WritableVolume(&blueprint) == "" && (samePod || saved.Configuration == configurationOf(pod))
}

func (w *worker) nextAttempt(pod *corev1.Pod, failed map[attempt]outcome) (attempt, bool) {
	owner, _ := ownerOf(pod)
	if !w.node.isCheckpointed(pod) && len(failed) == 0 {
		return attempt{}, false
	}
	var options []option
	for _, c := range snapshot.Lineage(w.node.Snapshots.History.Checkpoints(owner), w.uid, pod.Annotations[paddock.SnapshotAnnotation] != "") {
		if matches(pod, c.Containers) == nil {
			options = append(options, option{c.ID, mayHaveMemory(pod, c.Contents, c.Pod == w.uid) && w.node.Runtime.Has(c.Build), w.node.Runtime.HasFiles(c.Dir)})
		}
	}
	return nextAttempt(options, failed)
}

// attemptError is the failure of a boot from a checkpoint.
type attemptError struct {
	attempt
	outcome outcome
	cause   *corev1.ContainerStateTerminated
	error
}

var errNoAttemptLeft = errors.New("none of its checkpoints could be started")

// openCheckpoint is openOrigin for a Pod that is recovering.
func (w *worker) openCheckpoint(pod *corev1.Pod, r recovery) (*origin, error) {
	next, ok := w.nextAttempt(pod, r.failed)
	if !ok {
		return nil, errNoAttemptLeft
	}
	owner, _ := ownerOf(pod)
	saved, err := w.node.Snapshots.History.Open(owner, next.id, next.filesOnly)
	if err != nil {
		return nil, &attemptError{next, damaged, r.cause, err}
	}
	return &origin{Snapshot: saved, filesOnly: next.filesOnly, attempt: next, cause: r.cause}, nil
}

// podDeleted is the cause of a start from a Recovery snapshot.
func podDeleted() *corev1.ContainerStateTerminated {
	return &corev1.ContainerStateTerminated{ExitCode: exitKilled, Reason: reasonUnknown, Message: "its Pod was deleted", FinishedAt: seconds(time.Now())}
}

// loss describes what a sandbox that starts from o has lost, or is nil if it is no recovery.
func (o *origin) loss() *loss {
	if o.cause == nil {
		return nil
	}
	l := &loss{Reason: paddock.StateLostReasonRecovered, At: seconds(time.Now()), WentBackTo: seconds(o.Moment())}
	what := "with its processes"
	if o.filesOnly {
		l.Reason, what = paddock.StateLostReasonFilesRecovered, "with its files alone"
	}
	l.Message = fmt.Sprintf("It runs from checkpoint %s, %s, since %s", o.Checkpoint.ID, what, o.cause.Message)
	return l
}

// lose records that the sandbox is gone, and its memory with it. It reports whether the next will
// come from a checkpoint. ran is how long this one lasted.
func (l *loop) lose(reason, message string, ran time.Duration) (recovering bool) {
	l.unreported = true
	end := corev1.ContainerStateTerminated{ExitCode: exitKilled, Reason: reason, Message: message, FinishedAt: seconds(l.now)}
	interval, _ := checkpointInterval(l.pod, l.node.Defaults.CheckpointInterval)
	latest := l.recovery.latest
	// One that lasts longer has had time for a checkpoint of its own, so this is no loop.
	if l.recovery.latest = (attempt{}); ran >= max(backoffReset, 2*interval) {
		l.recovery.failed = nil
	} else if latest != (attempt{}) {
		l.recovery.fail(latest, died)
	}
	if l.isRestoring() && latest == (attempt{}) {
		l.giveUp(end)
		return false
	}
	l.warn("SandboxLost", message)
	if _, recovering = l.nextAttempt(l.pod, l.recovery.failed); recovering {
		l.recovery.cause = &end
		l.state.awaitRecovery(l.pod, end)
	} else {
		l.giveUp(end)
	}
	return recovering
}

// isRestoring reports whether the Pod has yet to use its snapshot up.
func (v *view) isRestoring() bool {
	return v.pod.Annotations[paddock.SnapshotAnnotation] != "" && v.state.restoredFrom == ""
}

// giveUp is lose for a sandbox that has nothing to go back to.
func (l *loop) giveUp(end corev1.ContainerStateTerminated) {
	if l.recovery.cause, l.unreported = nil, true; l.isRestoring() {
		// In one step: a Pod that had merely ended would be taken to have used its snapshot up.
		l.state.reason, l.state.message = paddock.PodReasonRestoreFailed, restoreFailed(l.pod, errors.New(end.Message)).Error()
		l.state.abandon(l.now)
	} else {
		l.state.loseSandbox(l.pod, end)
	}
}

// recoveryFailed handles an error of a boot, and reports whether it was one of a recovery.
func (l *loop) recoveryFailed(err error) bool {
	failure, ok := errors.AsType[*attemptError](err)
	switch {
	case ok:
		l.warn("RecoveryFailed", fmt.Sprintf("Checkpoint %s: %v", failure.id, failure.error))
		l.recovery.cause = failure.cause
		if l.recovery.fail(failure.attempt, failure.outcome); failure.outcome == died {
			l.retry.fail(l.now) // The host may be the cause, and must not cost every checkpoint in a moment.
		}
	case errors.Is(err, errNoAttemptLeft):
		end := *l.recovery.cause
		end.Message += ", and " + errNoAttemptLeft.Error()
		l.giveUp(end)
	default:
		return false
	}
	return true
}
