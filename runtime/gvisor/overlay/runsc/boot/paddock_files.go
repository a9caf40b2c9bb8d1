package boot

import (
	"maps"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"gvisor.dev/gvisor/pkg/sentry/fsimpl/tmpfs"
	"gvisor.dev/gvisor/pkg/sentry/pgalloc"

	"paddock.dev/paddock/runtime/gvisor/filetree"
	"paddock.dev/paddock/runtime/gvisor/layers"
)

// takeSavedFiles reads what openSavedFiles has passed, unless that is gVisor's own kind of checkpoint.
func takeSavedFiles(args *Args) error {
	magic := make([]byte, len(filetree.Magic))
	if len(args.FSRestoreFDs) < 2 {
		return nil
	} else if _, err := unix.Pread(args.FSRestoreFDs[0].FD(), magic, 0); err != nil || string(magic) != filetree.Magic {
		return err
	}
	var files []*os.File
	for _, descriptor := range args.FSRestoreFDs {
		files = append(files, descriptor.ReleaseToFile("saved files"))
	}
	args.FSRestoreFDs = nil
	list, index := files[0], files[1]
	defer list.Close()
	defer index.Close()
	saved, err := filetree.Read(list)
	if err != nil {
		return err
	}
	stack, err := layers.RestoreTables(index, files[2:], slices.Collect(maps.Keys(saved)))
	if err == nil {
		tmpfs.SavedFiles, pgalloc.Layers = saved, stack
	}
	return err
}
