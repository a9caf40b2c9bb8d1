package kernel

import (
	"gvisor.dev/gvisor/pkg/sentry/mm"
	"gvisor.dev/gvisor/pkg/sentry/pgalloc"
)

// ReleaseLayers pauses the kernel for all that must come before layers.Stack.Punch.
func (k *Kernel) ReleaseLayers() {
	k.Pause()
	defer k.Unpause()
	k.armSeccompRestartSyscallBypasses()
	_ = k.quiescePausedAnd(k.SupervisorContext(), func() error {
		pgalloc.Layers.Release()
		for space := range k.addressSpaces() {
			space.UnmapLeaving()
		}
		pgalloc.Layers.CloseUnused()
		return nil
	})
}

// addressSpaces returns those of a paused kernel.
func (k *Kernel) addressSpaces() map[*mm.MemoryManager]bool {
	spaces := map[*mm.MemoryManager]bool{}
	for _, t := range k.tasks.Root.Tasks() {
		spaces[t.image.MemoryManager] = true
		if exec, ok := t.runState.(*runExecveAfterSiblingExitStop); ok {
			spaces[exec.image.MemoryManager] = true
		}
	}
	delete(spaces, nil)
	return spaces
}
