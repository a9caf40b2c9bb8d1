package tmpfs

import (
	"strings"
	"sync/atomic"

	"gvisor.dev/gvisor/pkg/abi/linux"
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

func (fs *filesystem) admitWrite(pages uint64) bool { return fs.admit(pages, (*oom.Guard).AdmitWrite) }

func (fs *filesystem) admitFault(pages uint64) bool { return fs.admit(pages, (*oom.Guard).AdmitFault) }

func (fs *filesystem) admit(pages uint64, admit func(g *oom.Guard, held, more int64) bool) bool {
	return pages == 0 || fs.mf.IsDiskBacked() || fs == anonymous.Load() ||
		admit(oom.Current(), int64(fs.pagesUsed.Load()<<hostarch.PageShift), int64(pages<<hostarch.PageShift))
}

// admitInode refuses no character device, since an overlay panics if it cannot make a whiteout.
func (fs *filesystem) admitInode(mode linux.FileMode) bool {
	return mode.FileType() == linux.ModeCharacterDevice || fs.admitMetadata()
}

func (fs *filesystem) admitMetadata() bool {
	return fs == anonymous.Load() || oom.Current().AdmitMetadata()
}

// admitXattr refuses only a user's attributes, since an overlay panics if it cannot set its own.
func (fs *filesystem) admitXattr(name string) bool {
	return !strings.HasPrefix(name, linux.XATTR_USER_PREFIX) || strings.HasPrefix(name, "user.overlay.") || fs.admitMetadata()
}

// proceed stalls a write that only a kill would bound. sendfile(2) makes many in one system call.
func (fs *filesystem) proceed(ctx context.Context) bool {
	return fs != anonymous.Load() || oom.Current().Proceed(ctx)
}

// allocateChunkSize is how much fallocate(2) commits before it calls allocateInterrupted.
func (fs *filesystem) allocateChunkSize(usual uint64) uint64 {
	if fs == anonymous.Load() {
		return oom.PieceBytes
	}
	return usual
}

func (fs *filesystem) allocateInterrupted(ctx context.Context) bool {
	return !fs.proceed(ctx) || fs != anonymous.Load() && ctx.Interrupted()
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
