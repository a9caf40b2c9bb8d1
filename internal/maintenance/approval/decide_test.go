package approval

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	repairmanv1 "paddock.dev/paddock/api/repairman/v1"
)

// newView has Ready nodes n0, n1 and so on, the even ones in zone a, under both policies.
func newView(nodes int, percent uint) view {
	v := view{now: time.Unix(1_000_000, 0), limit: &repairmanv1.MaintenanceLimit{}}
	v.limit.Spec = repairmanv1.MaintenanceLimitSpec{Limit: percent, Policies: []repairmanv1.MaintenancePolicy{repairmanv1.NotReady, repairmanv1.Unschedulable}}
	for i := range nodes {
		n := corev1.Node{Name: fmt.Sprint("n", i), Labels: map[string]string{"zone": "ab"[i%2:][:1]}}
		n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		v.nodes = append(v.nodes, n)
	}
	return v
}

func newRequest(ticket int, node string, state repairmanv1.MaintenanceState) repairmanv1.MaintenanceRequest {
	name := fmt.Sprint("r", ticket)
	return repairmanv1.MaintenanceRequest{Name: name, UID: types.UID(name), ResourceVersion: fmt.Sprint(ticket), Spec: repairmanv1.MaintenanceRequestSpec{Name: node, State: state}}
}

func zoneA(percent uint) []repairmanv1.MaintenanceSelector {
	return []repairmanv1.MaintenanceSelector{{Spec: repairmanv1.MaintenanceSelectorSpec{
		Limit: &percent, NodeSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"zone": "a"}},
	}}}
}

func TestStatusLimit(t *testing.T) {
	for _, test := range [][4]uint{{3, 10, 0, 1}, {19, 10, 0, 1}, {20, 25, 2, 3}, {10, 20, 3, 0}, {10, 0, 0, 0}, {0, 50, 0, 0}} {
		v := newView(int(test[0]), test[1])
		for i := range test[2] {
			v.nodes[i].Status.Conditions, v.nodes[i].Spec.Unschedulable = nil, true
		}
		got := decide(v).status
		if got.Limit != test[3] || len(got.Unavailable) != int(test[2]) || test[2] > 0 && got.Unavailable["n0"] != repairmanv1.NotReady {
			t.Errorf("nodes, percent, unavailable and limit should be %v: got %+v", test, got)
		}
	}
}

func TestDecide(t *testing.T) {
	slot := func(v *view) {
		v.limit.Status.Slots = []repairmanv1.MaintenanceSlot{{Request: "unseen", UID: "unseen", Node: "n3"}}
	}
	for name, test := range map[string]struct {
		percent uint
		edit    func(*view)
		// requests are NODE or NODE:STATE, oldest first. want is each one's outcome.
		requests, want string
	}{
		"oldest first":                      {50, nil, "n2 n1 n0", "yes yes BudgetSpent"},
		"one holder to a node":              {50, nil, "n0 n0 n1", "yes NodeHeld yes"},
		"an unknown node holds up no other": {25, nil, "typo n0", "NodeNotFound yes"},
		"a deleted node frees its slot":     {25, nil, "gone:InProgress n0", "- yes"},
		"so does completion":                {25, nil, "n0:Completed n0", "- yes"},
		"zero revokes nothing":              {0, nil, "n0:Approved n1", "- BudgetZero"},
		"no limit":                          {100, func(v *view) { v.limit = nil }, "n0", "NoLimit"},
		"a cordoned holder counts once":     {50, func(v *view) { v.nodes[0].Spec.Unschedulable = true }, "n0:InProgress n1 n2", "- yes BudgetSpent"},
		"a broken node may be repaired":     {25, func(v *view) { v.nodes[0].Status.Conditions = nil }, "n1 n0", "BudgetSpent yes"},
		"without policies it is available":  {25, func(v *view) { v.nodes[0].Status.Conditions, v.limit.Spec.Policies = nil, nil }, "n1", "yes"},
		"a drain's cordon is lifted first":  {25, func(v *view) { v.nodes[0].Annotations = map[string]string{repairmanv1.CordonedForAnnotation: "r"} }, "n1", "BudgetSpent"},
		"an unseen request keeps its slot":  {25, slot, "n0", "BudgetSpent"},
		"until it is known to be gone":      {25, func(v *view) { slot(v); v.gone = map[types.UID]bool{"unseen": true} }, "n0", "yes"},
		"a zone's own budget":               {100, func(v *view) { v.selectors = zoneA(50) }, "n0 n2 n1 n3", "yes BudgetSpent yes yes"},
		"is not more than the cluster's":    {25, func(v *view) { v.selectors = zoneA(100) }, "n0 n2", "yes BudgetSpent"},
		"an empty selector":                 {50, func(v *view) { v.selectors = make([]repairmanv1.MaintenanceSelector, 1) }, "n0 n2", "yes yes"},
		"an invalid selector":               {50, func(v *view) { v.selectors = zoneA(50); v.selectors[0].Spec.NodeSelector.MatchLabels["?"] = "" }, "n1", "InvalidSelector"},
	} {
		t.Run(name, func(t *testing.T) {
			v := newView(4, test.percent)
			for i, text := range strings.Fields(test.requests) {
				node, state, _ := strings.Cut(text, ":")
				v.requests = append(v.requests, newRequest(9+i, node, repairmanv1.MaintenanceState(state)))
			}
			if test.edit != nil {
				test.edit(&v)
			}
			p := decide(v)
			var got []string
			for i := range v.requests {
				outcome := "-"
				if w, ok := p.waits[v.requests[i].Name]; ok {
					outcome = w.reason
				}
				for _, r := range p.approve {
					if r == &v.requests[i] {
						outcome = "yes"
					}
				}
				got = append(got, outcome)
			}
			if strings.Join(got, " ") != test.want {
				t.Errorf("got %v, want %s", got, test.want)
			}
		})
	}
}

func TestDeadlines(t *testing.T) {
	for _, test := range []struct {
		state             repairmanv1.MaintenanceState
		start, completion int32
		expires           bool
		wake              time.Duration
	}{
		{state: repairmanv1.Approved},
		{state: repairmanv1.Approved, start: 60, completion: 600, expires: true},
		{state: repairmanv1.Approved, start: 600, completion: 90, wake: 30 * time.Second},
		{state: repairmanv1.InProgress, start: 60, completion: 120, wake: time.Minute},
		{state: repairmanv1.InProgress, completion: 60, expires: true},
	} {
		v, r := newView(1, 100), newRequest(1, "n0", test.state)
		r.Spec.StartDeadlineSeconds, r.Spec.CompletionDeadlineSeconds = test.start, test.completion
		v.requests, v.limit.Status.Slots = append(v.requests, r), []repairmanv1.MaintenanceSlot{newSlot(&r, v.now.Add(-time.Minute))}
		if p := decide(v); len(p.expire) > 0 != test.expires || p.wake != test.wake {
			t.Errorf("%+v, a minute on: got %d expiries and a wake in %s", test, len(p.expire), p.wake)
		}
	}
}
