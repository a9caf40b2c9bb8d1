package kernel

import (
	"io"
	"iter"

	"gvisor.dev/gvisor/pkg/sentry/fsimpl/tmpfs"
	"gvisor.dev/gvisor/pkg/sentry/pgalloc"
	"gvisor.dev/gvisor/pkg/sentry/vfs"

	"paddock.dev/paddock/runtime/gvisor/filetree"
)

// diskFilesystems yields the root filesystems and the emptyDirs that are not in memory.
func (k *Kernel) diskFilesystems() iter.Seq2[*vfs.Filesystem, *pgalloc.MemoryFile] {
	return func(yield func(*vfs.Filesystem, *pgalloc.MemoryFile) bool) {
		more := true
		for _, fs := range k.vfs.GetFilesystems() {
			if file := tmpfs.MemoryFileOf(fs); more && file != nil && file.ResourceID().Ok() {
				more = yield(fs, file)
			}
			fs.DecRef(k.SupervisorContext())
		}
	}
}

// FreezeFiles takes the place of a save in a capture of files alone. The kernel must be paused.
func (k *Kernel) FreezeFiles() error {
	ctx := k.SupervisorContext()
	k.armSeccompRestartSyscallBypasses()
	return k.quiescePausedAnd(ctx, func() error {
		if err := k.invalidateUnsavableMappings(ctx); err != nil {
			return err
		}
		for _, file := range k.diskFilesystems() {
			if err := file.SaveTo(ctx, io.Discard, &pgalloc.SaveOpts{}); err != nil {
				return err
			}
		}
		return nil
	})
}

// ListFiles must come in the same pause as the freeze of a capture.
func (k *Kernel) ListFiles() filetree.Filesystems {
	files := filetree.Filesystems{}
	for fs, file := range k.diskFilesystems() {
		files[file.ResourceID().String()] = tmpfs.List(fs)
	}
	return files
}
