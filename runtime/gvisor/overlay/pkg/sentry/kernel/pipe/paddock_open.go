package pipe

import (
	"gvisor.dev/gvisor/pkg/atomicbitops"
	"gvisor.dev/gvisor/pkg/context"
	"gvisor.dev/gvisor/pkg/errors/linuxerr"
	"gvisor.dev/gvisor/pkg/sentry/kernel/auth"
	"gvisor.dev/gvisor/pkg/sentry/vfs"
	"gvisor.dev/gvisor/pkg/waiter"
)

// end counts the descriptions that are open on one end of a pipe, and those that ever were.
type end struct{ open, everOpened *atomicbitops.Int32 }

// openBlocking opens one end of a named pipe, once the other has been opened.
func (vp *VFSPipe) openBlocking(ctx context.Context, mnt *vfs.Mount, vfsd *vfs.Dentry, flags uint32, locks *vfs.FileLocks) (*vfs.FileDescription, error) {
	p := &vp.pipe
	own, other := end{&p.readers, &p.totalReaders}, end{&p.writers, &p.writerGeneration}
	if vfs.MayWriteFileWithOpenFlags(flags) {
		own, other = other, own
	}
	if !p.meet(ctx, own, other) {
		return nil, linuxerr.ERESTARTSYS
	}
	fd, err := vp.newFD(mnt, vfsd, flags, locks, auth.CredentialsFromContext(ctx))
	if err != nil {
		own.open.Add(-1)
		return nil, err
	}
	return &fd.vfsfd, nil
}

// meet counts an open of one end and waits for the other. If the task is interrupted first, it takes
// the open back. Both are decided under the lock, so either both ends have met or neither has.
func (p *Pipe) meet(ctx context.Context, own, other end) bool {
	entry, opened := waiter.NewChannelEntry(waiter.EventInternal)
	p.queue.EventRegister(&entry)
	defer p.queue.EventUnregister(&entry)

	p.mu.Lock()
	own.open.Add(1)
	own.everOpened.Add(1)
	met, seen := other.open.Load() > 0, other.everOpened.Load()
	p.mu.Unlock()
	p.queue.Notify(waiter.EventInternal)

	for interrupted := false; !met && !interrupted; {
		interrupted = ctx.Block(opened) != nil
		p.mu.Lock()
		if met = other.everOpened.Load() != seen; !met && interrupted {
			own.open.Add(-1)
		}
		p.mu.Unlock()
	}
	return met
}
