package pods

import (
	"context"
	"runtime"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

// maxTurn keeps a start that is slow, by a low CPU limit say, from holding up the others.
const maxTurn = 400 * time.Millisecond

// turns lets about as many sandboxes start at once as there are CPUs. gVisor spins while it waits for
// its own threads, so more at once take longer in all. Members of pools queue apart, so that nobody
// waits behind a refill.
type turns struct{ awaited, ahead chan struct{} }

func newTurns() turns {
	return turns{awaited: make(chan struct{}, runtime.NumCPU()+1), ahead: make(chan struct{}, runtime.NumCPU()+1)}
}

// take waits for the Pod's turn, or for ctx to end, and returns what ends the turn.
func (t turns) take(ctx context.Context, pod *corev1.Pod) (end func()) {
	queue := t.awaited
	if isPoolMember(pod) {
		queue = t.ahead
	}
	select {
	case <-ctx.Done():
		return func() {}
	case queue <- struct{}{}:
	}
	end = sync.OnceFunc(func() { <-queue })
	time.AfterFunc(maxTurn, end)
	return end
}

func isPoolMember(pod *corev1.Pod) bool { return pod.Labels[agentsv1.SandboxWarmPoolLabel] != "" }
