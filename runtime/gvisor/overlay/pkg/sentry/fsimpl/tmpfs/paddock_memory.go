package tmpfs

import (
	"sync/atomic"

	"gvisor.dev/gvisor/pkg/context"
	"gvisor.dev/gvisor/pkg/hostarch"
	"gvisor.dev/gvisor/pkg/sentry/memmap"
	"gvisor.dev/gvisor/pkg/sentry/vfs"

	"paddock.dev/paddock/runtime/gvisor/oom"
)

// anonymous is the filesystem of memfds and shared anonymous mappings. Its files go with their
// processes, so a kill bounds it, where any other gives ENOSPC.
var anonymous atomic.Pointer[filesystem]

// SetAnonymous names the mount that NewMemfd and NewZeroFile are given.
func SetAnonymous(mount *vfs.Mount) { anonymous.Store(mount.Filesystem().Impl().(*filesystem)) }

func (fs *filesystem) admitPages(pages uint64) bool {
	return pages == 0 || fs.mf.IsDiskBacked() || fs == anonymous.Load() ||
		oom.Current().AdmitPages(int64(fs.pagesUsed.Load()<<hostarch.PageShift), int64(pages<<hostarch.PageShift))
}

func (fs *filesystem) admitInode() bool { return fs == anonymous.Load() || oom.Current().AdmitInode() }

// allocateChunkSize is how much fallocate(2) commits before it calls allocateInterrupted.
func (fs *filesystem) allocateChunkSize(usual uint64) uint64 {
	if fs == anonymous.Load() {
		return oom.PieceBytes
	}
	return usual
}

func (fs *filesystem) allocateInterrupted(ctx context.Context) bool {
	if fs == anonymous.Load() {
		return !oom.Current().Proceed(ctx)
	}
	return ctx.Interrupted()
}

// MappableOf returns the file that fd has open if that is a regular file of a tmpfs, or else nil.
func MappableOf(fd *vfs.FileDescription) memmap.Mappable {
	if file, ok := fd.Impl().(*regularFileFD); ok {
		return file.inode().impl.(*regularFile)
	}
	return nil
}

// TransientBytes returns the memory that is freed once no process has the file open or mapped.
func (rf *regularFile) TransientBytes() int64 {
	if rf.inode.fs.mf.IsDiskBacked() || !rf.initiallyUnlinked && rf.inode.nlink.Load() > 0 {
		return 0
	}
	if !rf.dataMu.TryRLock() {
		return int64(rf.size.Load())
	}
	defer rf.dataMu.RUnlock()
	return int64(rf.data.Span())
}
