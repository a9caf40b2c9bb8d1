// Package dataformat marks a data directory with the version of its layout.
package dataformat

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"paddock.dev/paddock/internal/fsutil"
)

const (
	// Version grows whenever an older Paddock would misread a data directory. In format 1, objects
	// kept their state in annotations. In format 2, it is in their status.
	Version = 2

	// File holds the version, at the top of the directory.
	File = "paddock-format"
)

// Check says why this release must not use a directory whose File has that text.
func Check(text string) error {
	version, err := strconv.Atoi(strings.TrimSpace(text))
	switch {
	case err != nil || version < 1:
		return fmt.Errorf("%s does not hold a version number", File)
	case version > Version:
		return fmt.Errorf("a newer Paddock wrote it in format %d, and this one reads format %d", version, Version)
	}
	return nil
}

// Claim makes a directory if need be, and marks it with this release's version, so that an older
// release refuses it from then on. It writes nothing to a directory that Check refuses.
func Claim(dir string) error {
	path, current := filepath.Join(dir, File), strconv.Itoa(Version)
	switch text, err := os.ReadFile(path); {
	case errors.Is(err, fs.ErrNotExist): // It is new, or in format 1, which nodes wrote without a mark.
	case err != nil:
		return err
	case strings.TrimSpace(string(text)) == current:
		return nil
	default:
		if err := Check(string(text)); err != nil {
			return fmt.Errorf("refusing to use %s: %w", dir, err)
		}
	}
	return errors.Join(os.MkdirAll(dir, 0o700), fsutil.WriteFile(path, []byte(current+"\n")))
}
