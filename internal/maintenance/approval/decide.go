package approval

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	repairmanv1 "paddock.dev/paddock/api/repairman/v1"
	"paddock.dev/paddock/internal/kube"
)

// view is what one pass knows. Any of it may be out of date, and none of it may be changed.
type view struct {
	now time.Time
	// limit is nil if there is none.
	limit     *repairmanv1.MaintenanceLimit
	selectors []repairmanv1.MaintenanceSelector
	nodes     []corev1.Node
	requests  []repairmanv1.MaintenanceRequest
	// gone holds the requests with a slot that are known to be deleted. Absence from requests is no proof.
	gone map[types.UID]bool
}

// plan is what one pass does. Nothing is approved unless status has been written first.
type plan struct {
	status repairmanv1.MaintenanceLimitStatus
	// selectors has a status for each of the view's.
	selectors []repairmanv1.MaintenanceSelectorStatus
	approve   []*repairmanv1.MaintenanceRequest
	expire    []expiry
	// waits is by the name of the request.
	waits map[string]wait
	// wake is the time to the next deadline, or zero if there is none.
	wake time.Duration
}

// wait says why a request is not approved.
type wait struct{ reason, message string }

// expiry is a request, and the field of the deadline that it has passed.
type expiry struct {
	request  *repairmanv1.MaintenanceRequest
	deadline string
}

var noLimit = wait{repairmanv1.ReasonNoLimit, `There is no MaintenanceLimit named "node" to say how many nodes may be out at once`}

// decide gives out slots, oldest request first. One that has to wait does not block the others.
func decide(v view) plan {
	p := plan{waits: map[string]wait{}}
	limit, halt := v.limit, (*wait)(nil)
	if limit == nil {
		limit, halt = &repairmanv1.MaintenanceLimit{}, &noLimit
	}
	nodes := p.applyLimit(v.nodes, limit.Spec)
	for i := range v.selectors {
		status, invalid := applySelector(&v.selectors[i], nodes)
		p.selectors, halt = append(p.selectors, status), cmp.Or(halt, invalid)
	}
	for _, r := range p.keepSlots(v, limit.Status.Slots, nodes) {
		if w := cmp.Or(halt, refusal(r, nodes[r.Spec.Name])); w != nil {
			p.waits[r.Name] = *w
			continue
		}
		p.addSlot(newSlot(r, v.now), nodes)
		p.approve = append(p.approve, r)
	}
	return p
}

// applyLimit puts every node under the cluster's budget.
func (p *plan) applyLimit(all []corev1.Node, spec repairmanv1.MaintenanceLimitSpec) map[string]*node {
	nodes := make(map[string]*node, len(all))
	p.status.Unavailable = map[string]repairmanv1.MaintenancePolicy{}
	for i := range all {
		n := newNode(&all[i], spec.Policies)
		nodes[all[i].Name] = n
		if n.unavailable != "" {
			p.status.Unavailable[all[i].Name] = n.unavailable
		}
	}
	p.status.Limit = newBudget(`MaintenanceLimit "node"`, spec.Limit, labels.Everything(), nodes).limit()
	return nodes
}

// keepSlots carries over the slots that are still held, and returns the queue for new ones. A slot
// is freed only once its request has ended or is confirmed deleted, so a stale cache never exceeds the budget.
func (p *plan) keepSlots(v view, slots []repairmanv1.MaintenanceSlot, nodes map[string]*node) (queue []*repairmanv1.MaintenanceRequest) {
	unslotted := make(map[types.UID]*repairmanv1.MaintenanceRequest, len(v.requests))
	for i := range v.requests {
		unslotted[v.requests[i].UID] = &v.requests[i]
	}
	for _, slot := range slots {
		r := unslotted[slot.UID]
		delete(unslotted, slot.UID)
		if v.gone[slot.UID] || r != nil && r.Ended() {
			continue
		}
		p.addSlot(slot, nodes)
		switch {
		case r == nil:
		case r.Active():
			p.checkDeadlines(r, v.now.Sub(slot.Since.Time))
		default:
			p.approve = append(p.approve, r) // An earlier pass recorded the slot, but did not approve.
		}
	}
	for _, r := range unslotted {
		if !r.Ended() {
			queue = append(queue, r)
		}
	}
	slices.SortFunc(queue, oldestFirst)
	return slices.DeleteFunc(queue, func(r *repairmanv1.MaintenanceRequest) bool {
		if r.Active() { // Its approval is older than the MaintenanceLimit.
			p.addSlot(newSlot(r, v.now), nodes)
		}
		return r.Active()
	})
}

// addSlot records a slot. It spends no budget while its node does not exist.
func (p *plan) addSlot(slot repairmanv1.MaintenanceSlot, nodes map[string]*node) {
	p.status.Slots = append(p.status.Slots, slot)
	if n := nodes[slot.Node]; n != nil {
		n.hold(slot.Request)
	}
}

func (p *plan) checkDeadlines(r *repairmanv1.MaintenanceRequest, held time.Duration) {
	field, seconds := "completionDeadlineSeconds", r.Spec.CompletionDeadlineSeconds
	if start := r.Spec.StartDeadlineSeconds; r.Spec.State == repairmanv1.Approved && start > 0 && (seconds == 0 || start < seconds) {
		field, seconds = "startDeadlineSeconds", start
	}
	switch left := time.Duration(seconds)*time.Second - held; {
	case seconds == 0:
	case left <= 0:
		p.expire = append(p.expire, expiry{r, field})
	default:
		p.wake = kube.Sooner(p.wake, left)
	}
}

// refusal says why a request for n, which is nil if there is no such node, must wait, or is nil.
func refusal(r *repairmanv1.MaintenanceRequest, n *node) *wait {
	switch {
	case n == nil:
		return &wait{repairmanv1.ReasonNodeNotFound, fmt.Sprintf("There is no node named %q", r.Spec.Name)}
	case n.holder != "":
		return &wait{repairmanv1.ReasonNodeHeld, fmt.Sprintf("MaintenanceRequest %q holds the node", n.holder)}
	}
	for _, b := range n.budgets {
		if !b.admits(n) {
			return b.refusal()
		}
	}
	return nil
}

func newSlot(r *repairmanv1.MaintenanceRequest, now time.Time) repairmanv1.MaintenanceSlot {
	return repairmanv1.MaintenanceSlot{Request: r.Name, UID: r.UID, Node: r.Spec.Name, Since: metav1.NewMicroTime(now)}
}

func oldestFirst(a, b *repairmanv1.MaintenanceRequest) int {
	if order := a.CreationTimestamp.Compare(b.CreationTimestamp.Time); order != 0 {
		return order
	}
	x, y := ticket(a), ticket(b) // These are decimal numbers of any length.
	return cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y), cmp.Compare(a.Name, b.Name))
}

func ticket(r *repairmanv1.MaintenanceRequest) string {
	return cmp.Or(r.Status.Ticket, r.ResourceVersion)
}
