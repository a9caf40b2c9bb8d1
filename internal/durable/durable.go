// Package durable makes changes to files survive a crash of the machine.
package durable

import (
	"errors"
	"os"
	"path/filepath"
)

// DraftSuffix ends the name of what WriteFile leaves if the machine crashes.
const DraftSuffix = ".new"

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

// WriteFile gives a file new contents, all at once or not at all. It leaves no draft if it fails.
func WriteFile(path string, data []byte) error {
	draft := path + DraftSuffix
	if err := errors.Join(os.WriteFile(draft, data, 0o600), Sync(draft)); err != nil {
		_ = os.Remove(draft) // It may never have been made.
		return err
	}
	return Rename(draft, path)
}
