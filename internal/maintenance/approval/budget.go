package approval

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	repairmanv1 "paddock.dev/paddock/api/repairman/v1"
	"paddock.dev/paddock/internal/kube"
)

// node is what a budget needs to know of one.
type node struct {
	labels labels.Set
	// unavailable is the first policy that the node matches, or "".
	unavailable repairmanv1.MaintenancePolicy
	// down also holds, whatever the policies, until the cordon of a drain has been lifted.
	down bool
	// holder names the request that holds the node, or is "".
	holder  string
	budgets []*budget
}

func newNode(n *corev1.Node, policies []repairmanv1.MaintenancePolicy) *node {
	for _, policy := range policies {
		if policy == repairmanv1.NotReady && !kube.NodeReady(n) || policy == repairmanv1.Unschedulable && n.Spec.Unschedulable {
			return &node{labels: n.Labels, unavailable: policy, down: true}
		}
	}
	return &node{labels: n.Labels, down: n.Annotations[repairmanv1.CordonedForAnnotation] != ""}
}

// hold gives the node to a request. It counts once against each budget, however many requests hold it.
func (n *node) hold(request string) {
	if n.holder != "" {
		return
	}
	n.holder = request
	for _, b := range n.budgets {
		b.held++
		if !n.down {
			b.out++
		}
	}
}

// budget is how many nodes of a group may be out at once, and how many are.
type budget struct {
	owner   string
	percent uint
	// out counts the nodes that are down, held or both.
	nodes, unavailable, held, out uint
}

// newBudget makes a budget of the nodes that a selector matches, and adds it to each of them.
func newBudget(owner string, percent uint, selector labels.Selector, nodes map[string]*node) *budget {
	b := &budget{owner: owner, percent: percent}
	for _, n := range nodes {
		if !selector.Matches(n.labels) {
			continue
		}
		n.budgets = append(n.budgets, b)
		b.nodes++
		if n.down {
			b.out++
		}
		if n.unavailable != "" {
			b.unavailable++
		}
	}
	return b
}

func (b *budget) size() uint {
	if b.percent == 0 || b.nodes == 0 {
		return 0
	}
	return max(1, b.percent*b.nodes/100)
}

// limit is what status reports.
func (b *budget) limit() uint {
	return b.size() - min(b.size(), b.unavailable)
}

// admits says whether one of the budget's nodes may be held. One that is already down takes nothing
// more from the cluster, so its repair competes only with other requests.
func (b *budget) admits(n *node) bool {
	if n.down {
		return b.held < b.size()
	}
	return b.out < b.size()
}

// refusal has no numbers in its message, or each change would rewrite every waiting request.
func (b *budget) refusal() *wait {
	if b.percent == 0 {
		return &wait{repairmanv1.ReasonBudgetZero, b.owner + " has a limit of 0%"}
	}
	return &wait{repairmanv1.ReasonBudgetSpent, "Nodes that are unavailable or under maintenance have spent the budget of " + b.owner}
}

// applySelector adds a selector's budget to its nodes. If it cannot be read, every request waits.
func applySelector(s *repairmanv1.MaintenanceSelector, nodes map[string]*node) (repairmanv1.MaintenanceSelectorStatus, *wait) {
	if s.Spec.Limit == nil {
		return repairmanv1.MaintenanceSelectorStatus{}, nil
	}
	owner := fmt.Sprintf("MaintenanceSelector %s/%s", s.Namespace, s.Name)
	selector := labels.Everything()
	if s.Spec.NodeSelector != nil {
		var err error
		if selector, err = metav1.LabelSelectorAsSelector(s.Spec.NodeSelector); err != nil {
			return repairmanv1.MaintenanceSelectorStatus{Error: err.Error()}, &wait{repairmanv1.ReasonInvalidSelector, owner + " has an invalid nodeSelector"}
		}
	}
	b := newBudget(owner, *s.Spec.Limit, selector, nodes)
	return repairmanv1.MaintenanceSelectorStatus{Nodes: b.nodes, Limit: b.limit()}, nil
}
