// Package durable makes changes to files survive a crash of the machine.
package durable

import (
	"errors"
	"os"
	"path/filepath"
)

// Sync flushes a file, or the names in a directory, to disk.
func Sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// Rename publishes something that is already on disk under a new name.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return Sync(filepath.Dir(to))
}
