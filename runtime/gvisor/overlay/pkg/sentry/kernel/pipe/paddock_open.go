package pipe

import (
	"gvisor.dev/gvisor/pkg/atomicbitops"
	"gvisor.dev/gvisor/pkg/context"
	"gvisor.dev/gvisor/pkg/waiter"
)

// awaitOpen blocks until either end is opened, unless opens, the other end's count, has changed from seen.
// It is false if the task was interrupted before the other end was opened.
func (p *Pipe) awaitOpen(ctx context.Context, opens *atomicbitops.Int32, seen int32) bool {
	entry, opened := waiter.NewChannelEntry(waiter.EventInternal)
	p.queue.EventRegister(&entry)
	defer p.queue.EventUnregister(&entry)
	return opens.Load() != seen || ctx.Block(opened) == nil || opens.Load() != seen
}
