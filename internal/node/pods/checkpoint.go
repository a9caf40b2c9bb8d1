package pods

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/node/snapshot"
	"paddock.dev/paddock/internal/nodeapi"
)

const reasonCheckpointFailed = "CheckpointFailed"

// ownerOf returns the Sandbox of a Pod. Other Pods have no checkpoints.
func ownerOf(pod *corev1.Pod) (_ snapshot.Owner, ok bool) {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || owner.Kind != "Sandbox" {
		return snapshot.Owner{}, false
	}
	return snapshot.Owner{Namespace: pod.Namespace, Name: owner.Name, UID: owner.UID}, true
}

// checkpointInterval is zero if a Pod's checkpoints are off. An annotation that is wrong gets the default.
func checkpointInterval(pod *corev1.Pod, byDefault time.Duration) (time.Duration, error) {
	text, set := pod.Annotations[paddock.CheckpointIntervalAnnotation]
	if _, owned := ownerOf(pod); !owned {
		return 0, nil
	} else if !set {
		return byDefault, nil
	}
	interval, err := paddock.ParseCheckpointInterval(text)
	if err != nil {
		return byDefault, err
	}
	return interval, nil
}

// isCheckpointed is false of a pool's member, which has nothing to lose until it is claimed.
func (n *Node) isCheckpointed(pod *corev1.Pod) bool {
	interval, _ := checkpointInterval(pod, n.Defaults.CheckpointInterval)
	return interval > 0 && !isPoolMember(pod)
}

// historyBytes is how much a Pod's earlier checkpoints may add to its newest: all that its sandbox can hold.
func (n *Node) historyBytes(pod *corev1.Pod) int64 {
	limits := limitsOf(pod, n.Defaults)
	total := limits.MemoryBytes
	for _, c := range startOrder(pod) {
		total += diskBytes(c, n.Defaults)
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.EmptyDir != nil {
			total += scratchBytes(volume.EmptyDir, limits, n.Defaults)
		}
	}
	return total
}

// Retention implements snapshot.Sources.
func (m *Manager) Retention(pod types.UID) snapshot.Retention {
	w := m.worker(pod)
	if w == nil {
		return snapshot.Retention{}
	}
	v := w.current()
	return snapshot.Retention{Running: v.hasSandbox(), Automatic: v.wanted() && m.node.isCheckpointed(v.pod), LimitBytes: m.node.historyBytes(v.pod)}
}

// configurationOf hashes what a process is given when it starts, and so would not get by a restore.
func configurationOf(pod *corev1.Pod) string {
	hash := sha256.New()
	for _, c := range startOrder(pod) {
		_ = json.NewEncoder(hash).Encode([]any{c.Command, c.Args, c.WorkingDir, c.Env, c.EnvFrom, c.Resources.Limits, c.SecurityContext}) // They all encode.
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
}

// schedule is what the loop keeps about its sandbox's periodic checkpoints.
type schedule struct {
	// looked is when the sandbox was last looked at for changes, and took is how long that took with its checkpoint.
	looked time.Time
	took   time.Duration
	busy   bool
	// warned is the last failure, which is not reported again.
	warned string
}

// next leaves time for the checkpoint to become durable within the interval. It also leaves a rest after
// the last, since a sandbox's limits are lifted while it is saved.
func (s schedule) next(interval time.Duration) time.Time {
	rest := min(3*s.took, paddock.DefaultCheckpointInterval/2)
	return s.looked.Add(max(interval-min(interval/12+s.took, interval/2), s.took+rest))
}

// checkpointIfDue starts a periodic checkpoint as a task.
func (l *loop) checkpointIfDue() {
	interval, invalid := checkpointInterval(l.pod, l.node.Defaults.CheckpointInterval)
	if interval == 0 || l.run.schedule.busy || !l.wanted() || !l.due(l.run.schedule.next(interval)) {
		return
	}
	if l.run.schedule.looked = l.now; isPoolMember(l.pod) || l.frozenBy != "" || l.state.isStarting() {
		l.due(l.run.schedule.next(interval))
		return
	}
	l.run.schedule.busy = true
	s := l.sandbox
	l.spawn(func() func(*loop) {
		_, failure, err := s.checkpoint(s.alive, agentsv1.CheckpointPeriodic)
		var warning string
		switch {
		case s.alive.Err() != nil, errors.Is(err, snapshot.ErrSourceUnavailable):
		case errors.Is(err, errors.ErrUnsupported):
			warning = `The sandbox runs on an earlier release's kernel, and has no periodic checkpoints until "paddock restart" gives it a new one`
		case err != nil:
			warning = "The sandbox has no checkpoint of its latest changes: " + err.Error()
		case failure != nil:
			warning = "The sandbox's checkpoint has only its files: " + failure.Error()
		case invalid != nil:
			warning = "The node's default applies, since " + invalid.Error()
		}
		return func(l *loop) {
			if warning != "" && warning != l.run.schedule.warned {
				log.FromContext(l.ctx).Info(warning)
				l.warn(reasonCheckpointFailed, warning)
			}
			l.run.schedule.busy, l.run.schedule.took, l.run.schedule.warned = false, l.now.Sub(l.run.schedule.looked), warning
		}
	})
}

// checkpoint returns the ID of one that has the sandbox's present state. It is Keeper.Checkpoint, unless
// nothing has changed since the last.
func (s *sandbox) checkpoint(ctx context.Context, reason agentsv1.CheckpointReason) (id string, refusal, err error) {
	v, node := s.w.current(), s.w.node
	owner, _ := ownerOf(v.pod)
	progressing, stop := s.WhileProgressing(ctx)
	changed, err := s.HasChanged(progressing)
	if stop(); err != nil && (reason == agentsv1.CheckpointPeriodic || !errors.Is(err, errors.ErrUnsupported)) {
		return "", nil, err
	}
	if own := snapshot.Lineage(node.Snapshots.History.Checkpoints(owner), s.w.uid, false); len(own) > 0 && !changed &&
		(!own[0].FilesOnly || s.refusals.Load() > 1) && !s.wasCalledSince(v, own[0].Time) {
		return own[0].ID, nil, nil
	}
	if reason == agentsv1.CheckpointPeriodic {
		defer acquire(ctx, node.checkpointSlots)()
	}
	if id, refusal, err = node.Snapshots.Checkpoint(ctx, owner, s.w.uid, reason); refusal != nil {
		s.refusals.Add(1)
	} else if err == nil {
		s.refusals.Store(0)
	}
	return id, refusal, err
}

// wasCalledSince covers what the agents change, which HasChanged leaves out. A sandbox that began later
// may not have the state that was saved then, as after a recovery from an older checkpoint.
func (s *sandbox) wasCalledSince(v *view, saved time.Time) bool {
	began := time.Unix(0, s.captureBegan.Load())
	if began.After(saved) || saved.Before(s.began) {
		return true
	}
	return v.calls.open > 0 || !v.lastCall.Before(began)
}

// Checkpoint returns one of a Pod's sandbox as it is now.
func (m *Manager) Checkpoint(ctx context.Context, pod types.UID, sandbox types.UID) (agentsv1.Point, error) {
	w := m.worker(pod)
	if w == nil {
		return agentsv1.Point{}, nodeapi.ErrNotRunning
	}
	owner, _ := ownerOf(w.current().pod)
	s, err := w.awaitRunning(ctx)
	if owner.UID != sandbox || errors.Is(err, snapshot.ErrSourceUnavailable) {
		return agentsv1.Point{}, nodeapi.ErrNotRunning
	} else if err != nil {
		return agentsv1.Point{}, err
	}
	id, _, err := s.checkpoint(s.alive, agentsv1.CheckpointRequested) // The kernel would go on without its caller.
	if err != nil {
		return agentsv1.Point{}, err
	}
	points := m.node.Snapshots.History.Points(owner)
	if i := slices.IndexFunc(points, func(p agentsv1.Point) bool { return p.Name == id }); i >= 0 {
		return points[i], nil
	}
	return agentsv1.Point{}, errors.New("the checkpoint has been given up already, for room on the disk")
}

// IsInUse reports whether a Sandbox has a Pod on this node.
func (m *Manager) IsInUse(sandbox types.UID) bool {
	return slices.ContainsFunc(m.allWorkers(), func(w *worker) bool {
		v := w.current()
		owner, _ := ownerOf(v.pod)
		return owner.UID == sandbox && v.stage < released
	})
}
