package volume

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// syncDir makes dir hold exactly want. Each file is written at staging, outside the sandbox's
// view, and renamed into place.
//
// A kubelet swaps a link to a timestamped directory instead. That cannot be done here: a restored
// sandbox opens its files again by path, in the volumes of another Pod.
func syncDir(dir, staging string, want files, gid int) error {
	dirs := map[string]bool{dir: true}
	for name := range want {
		if !filepath.IsLocal(name) || name == "." {
			return fmt.Errorf("path %q is not inside the volume", name)
		}
		for parent := filepath.Dir(name); parent != "."; parent = filepath.Dir(parent) {
			if _, clash := want[parent]; clash {
				return fmt.Errorf("path %q is both a file and a directory", parent)
			}
			dirs[filepath.Join(dir, parent)] = true
		}
	}
	if err := prune(dir, want, dirs); err != nil {
		return err
	}
	for _, path := range slices.Sorted(maps.Keys(dirs)) {
		if err := makeDir(path, 0o755, gid); err != nil {
			return err
		}
	}
	for name, f := range want {
		if err := f.write(filepath.Join(dir, name), staging, gid); err != nil {
			return err
		}
	}
	return nil
}

// prune removes from dir whatever is not among the files and directories to keep.
func prune(dir string, keep files, dirs map[string]bool) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		if entry.IsDir() {
			if dirs[path] {
				return nil
			}
			return cmp.Or(os.RemoveAll(path), fs.SkipDir)
		}
		if _, wanted := keep[path[len(dir)+1:]]; wanted {
			return nil
		}
		return os.Remove(path)
	})
}

func (f file) write(path, staging string, gid int) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, f.data) {
		return nil
	}
	if err := errors.Join(os.RemoveAll(staging), os.WriteFile(staging, f.data, 0o600)); err != nil {
		return err
	}
	if err := errors.Join(os.Chown(staging, f.uid, gid), os.Chmod(staging, f.mode)); err != nil {
		return err
	}
	return os.Rename(staging, path)
}

// makeDir makes a directory whatever the umask. With a group, what is made in it inherits that.
func makeDir(path string, mode fs.FileMode, gid int) error {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	if gid != unchanged {
		mode |= fs.ModeSetgid
	}
	return errors.Join(os.Chown(path, unchanged, gid), os.Chmod(path, mode))
}
