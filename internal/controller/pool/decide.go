package pool

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/template"
)

const (
	// batch bounds the writes of each kind in one pass, so that a long fill or drain notices claims.
	batch = 16

	defaultGraceSeconds = 300
)

// view is what one pass knows of a pool.
type view struct {
	pool     *extv1.SandboxWarmPool
	template *extv1.SandboxTemplate // nil if it does not exist
	members  []*agentsv1.Sandbox    // those that are not being deleted
	leaving  int                    // members that are being deleted
	retryAt  time.Time              // failed members stay until then
	now      time.Time
}

// plan is what one pass does. Nothing is created in the place of a member until that one is gone.
type plan struct {
	create int
	remove []*agentsv1.Sandbox
	retry  bool // remove holds members that failed
	wake   time.Duration
}

func decide(v view) plan {
	want := desired(v.pool)
	var p plan
	keep := v.members
	if v.template != nil {
		p, keep = weed(v)
		p.create = min(batch, max(0, want-len(v.members)-v.leaving))
	}
	if surplus := len(keep) - want; surplus > 0 {
		p.remove = append(p.remove, slices.SortedFunc(slices.Values(keep), leastUsefulFirst)[:surplus]...)
	}
	p.remove = p.remove[:min(batch, len(p.remove))]
	return p
}

// weed plans the removal of the members that need replacing, and returns the others.
func weed(v view) (p plan, keep []*agentsv1.Sandbox) {
	stale := template.StaleFor(v.template)
	for _, sb := range v.members {
		failsAt, canFail := deadline(v.pool, sb)
		failed := canFail && !failsAt.After(v.now)
		switch {
		case stale(sb) && (failed || recreates(v.pool)):
			p.remove = append(p.remove, sb)
		case failed && !v.retryAt.After(v.now):
			p.remove, p.retry = append(p.remove, sb), true
		case failed:
			keep, p.wake = append(keep, sb), kube.Sooner(p.wake, v.retryAt.Sub(v.now))
		case canFail:
			keep, p.wake = append(keep, sb), kube.Sooner(p.wake, failsAt.Sub(v.now))
		default:
			keep = append(keep, sb)
		}
	}
	return p, keep
}

// deadline returns when sb counts as failed. A Ready member that has its files and its NetworkPolicy
// never does, and neither does one that waits for a node, since its replacement would wait too.
func deadline(p *extv1.SandboxWarmPool, sb *agentsv1.Sandbox) (at time.Time, ok bool) {
	since := sb.CreationTimestamp.Time
	scheduled := meta.FindStatusCondition(sb.Status.Conditions, agentsv1.SandboxConditionPodScheduled.String())
	switch {
	case sb.TrueCondition(agentsv1.SandboxConditionFinished) != nil, template.LostFiles(sb), sb.TrueCondition(agentsv1.SandboxConditionNetworkPolicyMissing) != nil:
		return time.Time{}, true
	case template.IsReady(sb):
		return time.Time{}, false
	case scheduled == nil:
	case scheduled.Reason == corev1.PodReasonUnschedulable, scheduled.Reason == corev1.PodReasonSchedulingGated:
		return time.Time{}, false
	case scheduled.Status == metav1.ConditionTrue:
		since = scheduled.LastTransitionTime.Time
	}
	return since.Add(time.Duration(ptr.Deref(p.Spec.ReadinessGracePeriodSeconds, defaultGraceSeconds)) * time.Second), true
}

// leastUsefulFirst orders members for a scale-down: the unready, then the newest.
func leastUsefulFirst(a, b *agentsv1.Sandbox) int {
	switch {
	case template.IsReady(a) == template.IsReady(b):
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	case template.IsReady(a):
		return 1
	}
	return -1
}

func desired(p *extv1.SandboxWarmPool) int {
	return int(ptr.Deref(p.Spec.Replicas, 1))
}

// statusOf describes the pool after a pass that planned p, and whose creates ended in createErr.
func statusOf(v view, p plan, createErr error) extv1.SandboxWarmPoolStatus {
	status := extv1.SandboxWarmPoolStatus{
		Replicas:           int32(len(v.members)),
		Selector:           agentsv1.SandboxWarmPoolLabel + "=" + kube.NameHash(v.pool.Name),
		ObservedGeneration: v.pool.Generation,
		Conditions:         slices.Clone(v.pool.Status.Conditions),
	}
	for _, sb := range v.members {
		if template.IsReady(sb) {
			status.ReadyReplicas++
		}
	}

	ready := metav1.Condition{
		Type: extv1.PoolConditionReady, Status: metav1.ConditionFalse,
		ObservedGeneration: v.pool.Generation, LastTransitionTime: metav1.NewTime(v.now),
	}
	switch failed := firstFailure(v.members, p.remove); {
	case v.template == nil:
		ready.Reason, ready.Message = extv1.ReasonTemplateNotFound, TemplateNotFound(v.pool)
	case createErr != nil:
		ready.Reason, ready.Message = extv1.PoolReasonCreateFailed, createErr.Error()
	case failed != "":
		ready.Reason, ready.Message = extv1.PoolReasonMemberFailed, failed
	case int(status.ReadyReplicas) != desired(v.pool), len(p.remove) > 0:
		ready.Reason, ready.Message = extv1.PoolReasonScaling, "Members are being started or removed"
	default:
		ready.Status, ready.Reason, ready.Message = metav1.ConditionTrue, extv1.PoolReasonFull, "Every member is Ready"
	}
	meta.SetStatusCondition(&status.Conditions, ready)
	return status
}

// TemplateNotFound is the message that goes with reason TemplateNotFound.
func TemplateNotFound(p *extv1.SandboxWarmPool) string {
	return fmt.Sprintf("SandboxTemplate %q not found", p.Spec.TemplateRef.Name)
}

// firstFailure says why one of the members that stay cannot become Ready, or returns "".
// It takes the first by name, so that the message is the same from pass to pass.
func firstFailure(members, removed []*agentsv1.Sandbox) (message string) {
	var first string
	for _, sb := range members {
		if c := template.Failure(sb); c != nil && (first == "" || sb.Name < first) && !slices.Contains(removed, sb) {
			first, message = sb.Name, fmt.Sprintf("Sandbox %q: %s: %s", sb.Name, c.Reason, c.Message)
		}
	}
	return message
}

const (
	// A refill waits until no member has been taken for quietPeriod, but for maxYield at most.
	quietPeriod = 50 * time.Millisecond
	maxYield    = time.Second

	// Failed members are replaced at once the first time, and then ever more slowly.
	firstBackoff = 5 * time.Second
	maxBackoff   = 5 * time.Minute
	backoffReset = 2 * maxBackoff
)

// memory is what the controller knows of one pool beyond its cache. A new process needs none of it,
// since it starts from a fresh cache.
type memory struct {
	pool types.UID

	// nextName is used until a create succeeds or the cache shows it, so that a create whose reply
	// was lost cannot be made up for by a second member.
	nextName string

	size                  int
	burstBegan, lastTaken time.Time

	backoff   time.Duration
	lastRetry time.Time

	reportedAt time.Time
}

// yield notes the pool's size and returns how long to stand back for the claims that shrink it.
// A steady stream of claims is one long burst, which is soon refilled without delay.
func (m *memory) yield(size int, now time.Time) time.Duration {
	if size < m.size {
		if now.Sub(m.lastTaken) >= quietPeriod {
			m.burstBegan = now
		}
		m.lastTaken = now
	}
	m.size = size
	return max(0, min(m.lastTaken.Add(quietPeriod).Sub(now), m.burstBegan.Add(maxYield).Sub(now)))
}

// retried notes that failed members were removed.
func (m *memory) retried(now time.Time) {
	if now.Sub(m.lastRetry) > backoffReset {
		m.backoff = 0
	}
	m.backoff, m.lastRetry = min(maxBackoff, max(firstBackoff, 2*m.backoff)), now
}

func (m *memory) retryAt() time.Time {
	return m.lastRetry.Add(m.backoff)
}
