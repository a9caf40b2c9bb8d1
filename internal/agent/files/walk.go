package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// walk visits what is below dir, to a depth, and each directory before it is read. It follows no
// link but dir itself, and passes over directories below dir that it cannot see into.
func walk(dir string, depth uint32, visit func(path string, entry fs.DirEntry) error) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if err := visit(path, entry); err != nil {
			return err
		}
		if entry.IsDir() && depth > 1 {
			if err := walk(path, depth-1, visit); err != nil && !outOfSight(err) {
				return err
			}
		}
	}
	return nil
}

// outOfSight reports whether err is about a path that has just gone, or that is forbidden.
func outOfSight(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, fs.ErrPermission)
}

func checkDir(path string) error {
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		return &fs.PathError{Op: "stat", Path: path, Err: syscall.ENOTDIR}
	}
	return err
}

// isRealDir reports whether path is a directory and not a link to one.
func isRealDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}
