package sandbox

import (
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"gvisor.dev/gvisor/runsc/boot/sentryapi"

	"paddock.dev/paddock/runtime/gvisor/layers"
)

// addLayerFiles passes a snapshot's index and layers, if it has them, after its state file.
func addLayerFiles(dirFD int, dir string, opt *sentryapi.RestoreOpts) error {
	entries, err := os.ReadDir(dir)
	if err != nil || !slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return entry.Name() == layers.IndexFile }) {
		return err
	}
	for _, entry := range entries {
		if name := entry.Name(); name == layers.IndexFile || strings.HasSuffix(name, layers.Suffix) {
			file, err := openCheckpointFile(dirFD, dir, name, unix.O_RDONLY)
			if err != nil {
				return &os.PathError{Op: "open", Path: name, Err: err}
			}
			opt.Files, opt.LayerFiles = append(opt.Files, file), append(opt.LayerFiles, name)
		}
	}
	return nil
}
