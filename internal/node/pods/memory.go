package pods

import (
	"errors"
	"fmt"

	"k8s.io/component-helpers/resource"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"paddock.dev/paddock/internal/node/gvisor"
	"paddock.dev/paddock/internal/node/memory"
)

const reasonMemoryPressure = "MemoryPressure"

var errOutOfMemory = errors.New("the sandbox ran out of memory")

// Killable lists the sandboxes in which killing a process would free its memory: not one that is
// frozen or being captured.
func (m *Manager) Killable() (all []memory.Sandbox) {
	for _, s := range m.Sandboxes() {
		if r := s.run; r.stillness.Load()%2 == 0 {
			requests := resource.PodRequests(s.Pod, resource.PodResourcesOptions{})
			all = append(all, memory.Sandbox{Kernel: r.sandbox, UID: s.Pod.UID, RequestBytes: requests.Memory().Value(), Killed: func() {
				r.w.warn(reasonMemoryPressure, "The sandbox's largest process was killed, because the node ran out of memory")
			}})
		}
	}
	return all
}

func (w *worker) limits() gvisor.Limits { return limitsOf(w.current(), w.node.Defaults) }

// limit holds the sandbox to its Pod's limits, which a capture or a restore has lifted. It needs r.capture.
func (r *run) limit() {
	if r.alive.Err() != nil { // A save may still be under way. The next daemon sees to it.
		return
	}
	err := r.sandbox.Limit(r.w.limits(), r.w.node.Host.Format(r.record.Build))
	if err != nil && !errors.Is(err, gvisor.ErrGone) {
		log.FromContext(r.alive).Error(err, "Limiting a sandbox")
		r.w.warn("FailedLimits", "The sandbox's cgroup has no limits until its next snapshot: "+err.Error())
	}
}

// outOfMemory returns an error if the host has killed part of the sandbox for want of memory.
func (w *worker) outOfMemory() error {
	if gvisor.OOMKills(string(w.uid)) == 0 {
		return nil
	}
	if !gvisor.ReachedMemoryLimit(string(w.uid)) {
		return fmt.Errorf("%w: it was within its own limit, but its node had no more to give", errOutOfMemory)
	}
	return fmt.Errorf("%w: its limit is %d MiB", errOutOfMemory, w.limits().MemoryBytes>>20)
}
