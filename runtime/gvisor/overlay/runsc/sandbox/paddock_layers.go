package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"gvisor.dev/gvisor/runsc/boot/sentryapi"

	"paddock.dev/paddock/runtime/gvisor/filetree"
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

// openSavedFiles is openFSRestoreFilesForLocalCheckpoint, but also takes a snapshot that has layers. For
// that it returns the list of files, the index, and the layers in the order of their names.
func openSavedFiles(dirs []string, direct bool) (files []*os.File, _ error) {
	dir := dirs[0]
	if _, err := os.Stat(filepath.Join(dir, filetree.FileName)); err != nil {
		return openFSRestoreFilesForLocalCheckpoint(dirs, direct)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	names := []string{filetree.FileName, layers.IndexFile}
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), layers.Suffix) {
			names = append(names, entry.Name())
		}
	}
	dirFD, err := openRestoreDir(dir)
	if err != nil {
		return nil, err
	}
	defer unix.Close(dirFD)
	for _, name := range names {
		file, err := openCheckpointFile(dirFD, dir, name, unix.O_RDONLY)
		if err != nil {
			return nil, &os.PathError{Op: "open", Path: name, Err: err}
		}
		files = append(files, file)
	}
	return files, nil
}
