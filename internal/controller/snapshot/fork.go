package snapshot

import (
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

// admitFork holds a fork to its node's limit, and returns its children's lease.
func admitFork(fork *paddockv1.ForkSpec, node *corev1.Node) (time.Duration, *refusal) {
	if node == nil {
		return 0, unavailable("its node is gone")
	}
	limit, err := strconv.Atoi(node.Annotations[paddockv1.ForkLimitAnnotation])
	if err != nil {
		limit = paddockv1.DefaultForkLimit
	}
	if int(fork.Count) > limit {
		return 0, &refusal{paddockv1.SnapshotReasonLimitExceeded, fmt.Sprintf("count %d is over the limit of %d on node %q", fork.Count, limit, node.Name)}
	}
	lease, err := time.ParseDuration(node.Annotations[paddockv1.ForkLeaseAnnotation])
	if err != nil || lease <= 0 {
		lease = paddockv1.DefaultForkLease
	}
	if fork.TTLSeconds > 0 {
		lease = time.Duration(fork.TTLSeconds) * time.Second
	}
	return min(lease, paddockv1.MaxForkLease), nil
}

// childNames is empty until a fork has been admitted, and for other snapshots.
func childNames(snap *paddockv1.SandboxSnapshot) []string {
	if snap.Spec.Fork == nil || snap.Spec.Source == nil {
		return nil
	}
	names := make([]string, snap.Spec.Fork.Count)
	for i := range names {
		names[i] = kube.DeriveName(snap.Spec.SandboxName, fmt.Sprintf("%s-%d", kube.NameHash(string(snap.UID)), i))
	}
	return names
}

func newChild(snap *paddockv1.SandboxSnapshot, name string, shutdown time.Time) *agentsv1.Sandbox {
	child := snap.NewSandbox()
	child.Name = name
	child.Annotations[paddockv1.ForkedFromAnnotation] = snap.Spec.SandboxName
	child.Annotations[paddockv1.ForkAnnotation] = snap.Name
	child.Spec.Lifecycle = agentsv1.DeleteAt(shutdown)
	return child
}

// judgeFork returns the outcome of a fork, given those of its children that exist, or nil if
// there is none yet.
func judgeFork(snap *paddockv1.SandboxSnapshot, children []*agentsv1.Sandbox) *paddockv1.ForkStatus {
	if outcome := snap.Outcome(); snap.Failed() {
		return &paddockv1.ForkStatus{Reason: outcome.Reason, Message: outcome.Message}
	}
	if snap.Spec.Source == nil {
		return nil
	}
	if missing := int(snap.Spec.Fork.Count) - len(children); missing > 0 {
		return &paddockv1.ForkStatus{
			Reason:  paddockv1.ForkReasonChildMissing,
			Message: fmt.Sprintf("%d of %d children were deleted, had expired or were never made before all were Ready", missing, snap.Spec.Fork.Count),
		}
	}
	var ready []agentsv1.ForkedSandbox
	for _, child := range children {
		if c := child.Obstacle(); c != nil {
			return &paddockv1.ForkStatus{Reason: c.Reason, Message: fmt.Sprintf("child %q cannot start: %s", child.Name, c.Message)}
		}
		if child.Is(agentsv1.SandboxConditionReady) && len(child.Status.PodIPs) > 0 {
			ready = append(ready, agentsv1.ForkedSandbox{SandboxID: child.Name, NodeName: child.Status.NodeName, Address: child.Status.PodIPs[0]})
		}
	}
	if len(ready) < len(children) {
		return nil
	}
	return &paddockv1.ForkStatus{Children: ready}
}
