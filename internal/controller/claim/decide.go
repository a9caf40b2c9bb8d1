// Package claim gives each SandboxClaim one Sandbox: a member of its pool, or else a cold start.
//
// A Sandbox belongs to the claim that its controller reference names. That reference is written
// against the member's resource version, so the API server lets one claim win. The ledger keeps a
// claim from trying for a second Sandbox while the first may be its own.
package claim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	"paddock.dev/paddock/internal/controller/pool"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/template"
)

const (
	// memberTimeout is how long a claim waits for a member that is starting.
	memberTimeout = 2 * time.Second

	// annotateAfter keeps the write of the sandbox-name annotation out of the burst that a claim came in.
	annotateAfter = 500 * time.Millisecond
)

// view is what one pass knows of a claim.
type view struct {
	claim   *extv1.SandboxClaim
	sandbox *agentsv1.Sandbox   // the claim's own, or nil
	surplus []*agentsv1.Sandbox // any others that it owns

	// These are looked up only while the claim has no Sandbox. Each is nil if there is none.
	pool     *extv1.SandboxWarmPool
	template *extv1.SandboxTemplate
	member   *agentsv1.Sandbox // set aside for this claim

	origin *extv1.SandboxTemplate // what sandbox or member was made from, or nil if that is gone

	labelDomains []string
	waited       time.Duration // since the controller first saw the claim
	now          time.Time
}

// plan is what one pass does, in this order.
type plan struct {
	adopt  *agentsv1.Sandbox // view.member as it should be
	create *agentsv1.Sandbox
	update *agentsv1.Sandbox // view.sandbox as it should be

	status   extv1.SandboxClaimStatus
	annotate bool

	remove      []*agentsv1.Sandbox
	removeClaim bool
	foreground  bool

	awaitMember bool
	wake        time.Duration
}

func decide(v view) plan {
	status := statusOf(v, v.sandbox, nil)
	expiry, expires := expiryOf(v.claim, status)
	var p plan
	switch {
	case expires && !expiry.After(v.now):
		return expire(v)
	case v.sandbox == nil:
		p = acquire(v)
	default:
		p = maintain(v)
	}
	if expires {
		p.wake = kube.Sooner(p.wake, expiry.Sub(v.now))
	}
	return p
}

// acquire plans how a claim without a Sandbox gets one.
func acquire(v view) plan {
	refuse := func(why *refusal) plan { return plan{status: statusOf(v, nil, why)} }
	if why := checkMetadata(v.claim.Spec.AdditionalPodMetadata, v.labelDomains); why != nil {
		return refuse(why)
	}
	switch {
	case v.pool == nil:
		return refuse(&refusal{extv1.ReasonWarmPoolNotFound, fmt.Sprintf("SandboxWarmPool %q not found", v.claim.Spec.WarmPoolRef.Name)})
	case v.template == nil:
		return refuse(&refusal{extv1.ReasonTemplateNotFound, pool.TemplateNotFound(v.pool)})
	case v.member != nil && started(v.member):
		sb, why := bind(v.claim, v.member, v.origin)
		if why != nil {
			return refuse(why)
		}
		return plan{adopt: sb, status: statusOf(v, sb, nil)}
	case v.member != nil && v.waited < memberTimeout:
		return plan{awaitMember: true, wake: memberTimeout - v.waited, status: statusOf(v, nil, nil)}
	}
	sb, why := coldStart(v.claim, v.template)
	if why != nil {
		return refuse(why)
	}
	return plan{create: sb, status: statusOf(v, sb, nil)}
}

// maintain plans for a claim that has its Sandbox.
func maintain(v view) plan {
	var p plan
	why := checkMetadata(v.claim.Spec.AdditionalPodMetadata, v.labelDomains)
	if why == nil && v.sandbox.DeletionTimestamp.IsZero() {
		var want *agentsv1.Sandbox
		if want, why = bind(v.claim, v.sandbox, v.origin); why == nil && !sameMetadata(want, v.sandbox) {
			p.update = want
		}
	}
	p.status = statusOf(v, v.sandbox, why)

	// Until the stored status names the Sandbox, another of them could yet be the one it names.
	if v.claim.Status.SandboxStatus.Name == v.sandbox.Name {
		p.remove = v.surplus
		if v.claim.Annotations[extv1.AssignedSandboxNameAnnotation] != v.sandbox.Name {
			p.annotate, p.wake = v.waited >= annotateAfter, max(0, annotateAfter-v.waited)
		}
	}
	return p
}

func expire(v view) plan {
	policy := v.claim.Spec.Lifecycle.ShutdownPolicy
	p := plan{
		status:      statusOf(v, v.sandbox, &refusal{extv1.ClaimExpiredReason, "Claim has expired"}),
		removeClaim: policy == extv1.ShutdownPolicyDelete || policy == extv1.ShutdownPolicyDeleteForeground,
		foreground:  policy == extv1.ShutdownPolicyDeleteForeground,
	}
	if v.sandbox != nil {
		p.remove = append([]*agentsv1.Sandbox{v.sandbox}, v.surplus...)
	}
	return p
}

// expiryOf returns the earlier of the claim's shutdown time and the end of its time to live.
func expiryOf(c *extv1.SandboxClaim, status extv1.SandboxClaimStatus) (at time.Time, ok bool) {
	life := c.Spec.Lifecycle
	if life == nil {
		return at, false
	}
	if life.ShutdownTime != nil {
		at, ok = life.ShutdownTime.Time, true
	}
	finished := meta.FindStatusCondition(status.Conditions, conditionFinished)
	if life.TTLSecondsAfterFinished != nil && finished != nil && finished.Status == metav1.ConditionTrue {
		if end := finished.LastTransitionTime.Add(time.Duration(*life.TTLSecondsAfterFinished) * time.Second); !ok || end.Before(at) {
			at, ok = end, true
		}
	}
	return at, ok
}

// choose tells a claim's Sandbox from any others that it owns. There are others only if a write of
// a process that has died landed after its successor had looked.
func choose(c *extv1.SandboxClaim, owned []*agentsv1.Sandbox) (own *agentsv1.Sandbox, surplus []*agentsv1.Sandbox) {
	if len(owned) == 0 {
		return nil, nil
	}
	named := func(sb *agentsv1.Sandbox) bool { return sb.Name == c.Status.SandboxStatus.Name }
	owned = slices.SortedFunc(slices.Values(owned), func(a, b *agentsv1.Sandbox) int {
		return cmp.Or(trueFirst(named(a), named(b)), bestFirst(a, b))
	})
	return owned[0], owned[1:]
}

// bestFirst orders Sandboxes for a claim: the Ready, then those with an address, the oldest first.
func bestFirst(a, b *agentsv1.Sandbox) int {
	return cmp.Or(
		trueFirst(template.IsReady(a), template.IsReady(b)),
		trueFirst(started(a), started(b)),
		a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		cmp.Compare(a.Name, b.Name),
	)
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func started(sb *agentsv1.Sandbox) bool {
	return len(sb.Status.PodIPs) > 0
}

func sameMetadata(a, b *agentsv1.Sandbox) bool {
	return equality.Semantic.DeepEqual(a.ObjectMeta, b.ObjectMeta) &&
		equality.Semantic.DeepEqual(a.Spec.PodTemplate.ObjectMeta, b.Spec.PodTemplate.ObjectMeta)
}

const (
	conditionReady    = string(agentsv1.SandboxConditionReady)
	conditionFinished = string(agentsv1.SandboxConditionFinished)
	conditionStalled  = string(agentsv1.SandboxConditionStalled)
)

// mirrored are the conditions that a claim has only once a Sandbox of its has had them, as they
// read when its present Sandbox has not.
var mirrored = []metav1.Condition{
	{Type: conditionFinished, Status: metav1.ConditionFalse, Reason: agentsv1.SandboxReasonNotFinished, Message: "Sandbox has not finished"},
	{Type: conditionStalled, Status: metav1.ConditionFalse, Reason: agentsv1.SandboxReasonNotStalled, Message: "Sandbox is not stalled"},
}

// refusal is a claim's own reason for not being Ready.
type refusal struct {
	reason, message string
}

// statusOf is the claim's status if its Sandbox is sb, which may be nil. why, unless nil, overrides
// the Sandbox's readiness.
func statusOf(v view, sb *agentsv1.Sandbox, why *refusal) extv1.SandboxClaimStatus {
	status := extv1.SandboxClaimStatus{Conditions: slices.Clone(v.claim.Status.Conditions)}
	set := func(c metav1.Condition) {
		c.ObservedGeneration, c.LastTransitionTime = v.claim.Generation, metav1.NewTime(v.now)
		meta.SetStatusCondition(&status.Conditions, c)
	}
	set(readiness(sb, why))

	var source []metav1.Condition
	if sb != nil {
		source = sb.Status.Conditions
		status.SandboxStatus = extv1.SandboxStatus{Name: sb.Name, PodIPs: slices.Clone(sb.Status.PodIPs), ServiceFQDN: sb.Status.ServiceFQDN}
	}
	for _, absent := range mirrored {
		recorded := meta.FindStatusCondition(status.Conditions, absent.Type)
		switch c := meta.FindStatusCondition(source, absent.Type); {
		case c != nil:
			set(*c)
			meta.FindStatusCondition(status.Conditions, c.Type).LastTransitionTime = c.LastTransitionTime
		case recorded != nil && sb == nil:
			// It outlasts the Sandbox, since a claim that expired by Finished has to stay expired.
			set(*recorded)
		case recorded != nil:
			set(absent)
		}
	}
	return status
}

func readiness(sb *agentsv1.Sandbox, why *refusal) metav1.Condition {
	switch {
	case why != nil:
	case sb == nil:
		why = &refusal{extv1.ReasonSandboxMissing, "Waiting for a member of the pool to start"}
	case !sb.DeletionTimestamp.IsZero():
		why = &refusal{extv1.ReasonSandboxMissing, "Sandbox is being deleted"}
	default:
		if ready := meta.FindStatusCondition(sb.Status.Conditions, conditionReady); ready != nil {
			return *ready
		}
		why = &refusal{extv1.ReasonSandboxNotReady, "Sandbox is not ready"}
	}
	return metav1.Condition{Type: conditionReady, Status: metav1.ConditionFalse, Reason: why.reason, Message: why.message}
}
