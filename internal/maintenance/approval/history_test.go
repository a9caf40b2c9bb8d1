package approval

import (
	"math/rand/v2"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	repairmanv1 "paddock.dev/paddock/api/repairman/v1"
)

// world is an API server, with approvers that see old requests and limits, and die between writes.
type world struct {
	view
	t    *testing.T
	rand *rand.Rand
	past []view
	made int
}

func TestRandomHistories(t *testing.T) {
	approvals := 0
	for seed := range uint64(300) {
		w := &world{t: t, rand: rand.New(rand.NewPCG(seed, 0))}
		w.view = newView(1+w.rand.IntN(12), w.rand.UintN(101))
		w.selectors = zoneA(w.rand.UintN(101))
		for range 150 {
			w.past = append(w.past, w.view)
			w.step()
		}
		// Given the truth, an approver leaves nobody waiting who fits.
		w.approve(w.view, w.view, false)
		for _, r := range w.requests {
			if r.Spec.State == repairmanv1.Pending && w.fits(r) {
				t.Errorf("%s waits for nothing", r.Name)
			}
			if r.Active() {
				approvals++
			}
		}
		if t.Failed() {
			t.Fatalf("with seed %d", seed)
		}
	}
	if approvals == 0 {
		t.Error("nothing was ever approved")
	}
}

func (w *world) step() {
	w.requests, w.nodes = slices.Clone(w.requests), slices.Clone(w.nodes)
	node, i := &w.nodes[w.rand.IntN(len(w.nodes))], w.rand.IntN(len(w.requests)+1)
	switch roll := w.rand.IntN(10); {
	case roll < 3 || i == len(w.requests):
		w.made++
		w.requests = append(w.requests, newRequest(w.made, node.Name, repairmanv1.Pending))
	case roll == 3:
		w.requests = slices.Delete(w.requests, i, i+1)
	case roll == 4:
		w.requests[i].Spec.State = repairmanv1.Completed
	case roll == 5:
		node.Spec.Unschedulable = w.rand.IntN(4) == 0
	default:
		old := func(steps int) view { return w.past[max(0, len(w.past)-1-w.rand.IntN(steps))] }
		w.approve(old(20), old(3), w.rand.IntN(4) == 0)
	}
}

// approve plays one pass with the requests and the limit of two moments.
func (w *world) approve(requests, limit view, dies bool) {
	v := w.view
	v.requests, v.limit, v.gone = slices.Clone(requests.requests), limit.limit, map[types.UID]bool{}
	for _, slot := range v.limit.Status.Slots {
		v.gone[slot.UID] = w.find(slot.UID) == nil
	}
	p := decide(v)
	if v.limit != w.limit {
		return // The optimistic lock refuses it.
	}
	before := w.limit.Status.Slots
	w.limit = w.limit.DeepCopy()
	for i, slot := range p.status.Slots {
		isNew := !slices.ContainsFunc(before, func(s repairmanv1.MaintenanceSlot) bool { return s.UID == slot.UID })
		w.limit.Status.Slots = p.status.Slots[:i]
		if r := w.find(slot.UID); isNew && r != nil && !r.Ended() && !w.fits(*r) {
			w.t.Errorf("%s was given a slot over the budget", r.Name)
		}
	}
	w.limit.Status.Slots = p.status.Slots
	for _, seen := range p.approve {
		if r := w.find(seen.UID); !dies && r != nil && r.Spec.State == repairmanv1.Pending {
			r.Spec.State = repairmanv1.Approved
		}
	}
}

func (w *world) find(uid types.UID) *repairmanv1.MaintenanceRequest {
	if i := slices.IndexFunc(w.requests, func(r repairmanv1.MaintenanceRequest) bool { return r.UID == uid }); i >= 0 {
		return &w.requests[i]
	}
	return nil
}

// fits restates the rule, on the true state. A slot that is given counts as an approval.
func (w *world) fits(request repairmanv1.MaintenanceRequest) bool {
	held := map[string]bool{}
	for _, r := range w.requests {
		slotted := slices.ContainsFunc(w.limit.Status.Slots, func(s repairmanv1.MaintenanceSlot) bool { return s.UID == r.UID })
		if r.UID != request.UID && (r.Active() || slotted && !r.Ended()) {
			held[r.Spec.Name] = true
		}
	}
	for zone, percent := range map[string]uint{"": w.limit.Spec.Limit, "a": *w.selectors[0].Spec.Limit} {
		var nodes, holders, out uint
		var covered, down bool
		for _, n := range w.nodes {
			if zone != "" && n.Labels["zone"] != zone {
				continue
			}
			nodes++
			if held[n.Name] {
				holders++
			}
			if held[n.Name] || n.Spec.Unschedulable {
				out++
			}
			if n.Name == request.Spec.Name {
				covered, down = true, n.Spec.Unschedulable
			}
		}
		if budget := max(1, percent*nodes/100); covered && (percent == 0 || holders >= budget || !down && out >= budget) {
			return false
		}
	}
	return !held[request.Spec.Name]
}
