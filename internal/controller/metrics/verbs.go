package metrics

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/telemetry"
)

const (
	// succeeded stands where a failure has its reason.
	succeeded = ""
	// cancelled is the reason of a verb whose object was deleted, or given another verb, before its end.
	cancelled = "Cancelled"
)

// watcher times verbs from the changes to their objects.
type watcher struct {
	now       func() time.Time
	podNamed  func(*agentsv1.Sandbox) *corev1.Pod
	durations *prometheus.HistogramVec
	failures  *prometheus.CounterVec

	mu sync.Mutex
	// underway is keyed by the object that will show the end: for a delete, the Pod.
	underway map[types.UID]attempt
}

type attempt struct {
	// verb is "" until a Sandbox's status has named it.
	verb  string
	began time.Time
}

func newWatcher(now func() time.Time, podNamed func(*agentsv1.Sandbox) *corev1.Pod) *watcher {
	w := &watcher{
		now: now, podNamed: podNamed, underway: map[types.UID]attempt{},
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "paddock_verb_duration_seconds", Help: "Time from a verb's stored intent to its success.", Buckets: telemetry.Seconds(),
		}, []string{"verb"}),
		failures: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "paddock_verb_errors_total", Help: "Verbs that were begun and did not succeed.",
		}, []string{"verb", "reason"}),
	}
	// A rate misses the first event of a series that did not exist before it.
	for _, verb := range []string{"create", "refill", "claim", "pause", "resume", "snapshot", "fork", "move", "delete"} {
		w.durations.WithLabelValues(verb)
	}
	return w
}

// verbs names each type of operation in the metrics.
var verbs = map[agentsv1.OperationType]string{
	agentsv1.OperationStart: "create", agentsv1.OperationPause: "pause", agentsv1.OperationResume: "resume", agentsv1.OperationMove: "move",
}

// sandboxChanged starts the clock at a request, since status is written only when a quick operation
// is over. status.lastOperation then says which verb that was, and how it ended.
func (w *watcher) sandboxChanged(before, after *agentsv1.Sandbox) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if before == nil {
		switch {
		case after.Suspended(), after.Annotations[paddockv1.ForkedFromAnnotation] != "":
		case after.Labels[agentsv1.SandboxWarmPoolLabel] != "":
			w.underway[after.UID] = attempt{verb: "refill", began: w.now()} // Nobody waits for it.
		default:
			w.underway[after.UID] = attempt{verb: "create", began: w.now()}
		}
		return
	}
	pending := paddockv1.PendingSnapshot(after)
	// A pause that fails also ends in mode Running, but has never stopped and leaves nothing pending.
	resumed := before.Suspended() && !after.Suspended() && (pending != "" || before.Is(agentsv1.SandboxConditionSuspended))
	if resumed || pending != "" && pending != paddockv1.PendingSnapshot(before) {
		w.end(after.UID, cancelled)
		w.underway[after.UID] = attempt{began: w.now()}
	}
	op, was := ptr.Deref(after.Status.LastOperation, agentsv1.Operation{}), ptr.Deref(before.Status.LastOperation, agentsv1.Operation{})
	if a, ok := w.underway[after.UID]; ok && op != was {
		if a.verb != "refill" {
			a.verb = verbs[op.Type]
		}
		if w.underway[after.UID] = a; op.Result != agentsv1.OperationInProgress {
			w.end(after.UID, op.Reason)
		}
	}
}

func (w *watcher) sandboxGone(sb *agentsv1.Sandbox) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.end(sb.UID, cancelled)
	// Under the lock, so that podGone comes later for any Pod that is found.
	if pod := w.podNamed(sb); pod != nil && metav1.IsControlledBy(pod, sb) {
		w.underway[pod.UID] = attempt{verb: "delete", began: w.now()}
	} else {
		w.durations.WithLabelValues("delete").Observe(0)
	}
}

func (w *watcher) podGone(pod *corev1.Pod) { w.finish(pod.UID, succeeded) }

func (w *watcher) snapshotChanged(before, after *paddockv1.SandboxSnapshot) {
	switch fork := after.Spec.Purpose == paddockv1.PurposeFork; {
	case after.Spec.Purpose == paddockv1.PurposePause: // It is part of a pause or a move.
	case fork && before == nil:
		w.begin(after.UID, "fork")
	case before == nil:
		w.begin(after.UID, "snapshot")
	case fork && after.Status.Fork != nil:
		w.finish(after.UID, after.Status.Fork.Reason)
	case !fork && after.Failed():
		w.finish(after.UID, after.Outcome().Reason)
	case !fork && after.Captured():
		w.finish(after.UID, succeeded)
	}
}

func (w *watcher) snapshotGone(snap *paddockv1.SandboxSnapshot) { w.finish(snap.UID, cancelled) }

func (w *watcher) claimChanged(before, after *extv1.SandboxClaim) {
	switch ready, obstacle := after.Outcome(); {
	case before == nil:
		w.begin(after.UID, "claim")
	case obstacle != nil:
		w.finish(after.UID, obstacle.Reason)
	case ready:
		w.finish(after.UID, succeeded)
	}
}

func (w *watcher) claimGone(c *extv1.SandboxClaim) { w.finish(c.UID, cancelled) }

func (w *watcher) begin(uid types.UID, verb string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.underway[uid] = attempt{verb: verb, began: w.now()}
}

func (w *watcher) finish(uid types.UID, reason string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.end(uid, reason)
}

// end records the verb that is under way on an object, if any. It needs w.mu.
func (w *watcher) end(uid types.UID, reason string) {
	a, ok := w.underway[uid]
	delete(w.underway, uid)
	switch {
	case !ok, a.verb == "":
	case reason == succeeded:
		w.durations.WithLabelValues(a.verb).Observe(w.now().Sub(a.began).Seconds())
	default:
		w.failures.WithLabelValues(a.verb, reason).Inc()
	}
}
