package snapshot

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/kube"
)

// admitFork holds a fork to its limits, and returns its children's lease.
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
	if longest := time.Duration(max(fork.TTLSeconds, fork.FirstTTLSeconds)) * time.Second; longest > paddockv1.MaxForkLease {
		return 0, &refusal{paddockv1.SnapshotReasonLimitExceeded, paddockv1.ForkLeaseTooLong(longest)}
	}
	byDefault, _ := time.ParseDuration(node.Annotations[paddockv1.ForkLeaseAnnotation])
	return cmp.Or(time.Duration(fork.TTLSeconds)*time.Second, max(byDefault, 0), paddockv1.DefaultForkLease), nil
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

// newChild returns a nameless child of source, with all that it inherits. The fork's spec chooses
// among fixed rules, so the right to fork is no right to set anything else on a Sandbox.
func newChild(snap *paddockv1.SandboxSnapshot, source *agentsv1.Sandbox, lease time.Duration, now time.Time) *agentsv1.Sandbox {
	fork, child := snap.Spec.Fork, snap.NewSandbox()
	child.Annotations[paddockv1.ForkedFromAnnotation] = source.Name
	paddock.Lease{Duration: lease, First: time.Duration(fork.FirstTTLSeconds) * time.Second, Pause: fork.OnExpiry == paddockv1.ForkExpiryPause}.Apply(child)
	inherited := paddockv1.E2BAnnotations
	switch fork.OnExpiry {
	case paddockv1.ForkExpiryInherit:
		inherited = slices.Concat(inherited, []string{paddockv1.PauseAtExpiryAnnotation, paddockv1.WakeOnTrafficAnnotation})
	case paddockv1.ForkExpiryShutdownTime:
		child.Spec.Lifecycle = agentsv1.DeleteAt(now.Add(paddockv1.Lease(child)))
	}
	for _, key := range inherited {
		if value, ok := source.Annotations[key]; ok {
			child.Annotations[key] = value
		}
	}
	if source.Annotations[paddockv1.E2BStartedAnnotation] != "" {
		child.Annotations[paddockv1.E2BStartedAnnotation] = now.UTC().Format(time.RFC3339Nano)
	}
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
			ready = append(ready, child.AsForked())
		}
	}
	if len(ready) < len(children) {
		return nil
	}
	return &paddockv1.ForkStatus{Children: ready}
}
