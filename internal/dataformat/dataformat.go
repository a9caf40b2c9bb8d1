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

	"paddock.dev/paddock/internal/durable"
)

const (
	// Version grows whenever an older Paddock would misread a data directory.
	Version = 1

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

// Claim makes and marks a directory, or checks its mark and writes nothing. One that has files and
// no mark is in format 1, which nodes wrote without saying so.
func Claim(dir string) error {
	path := filepath.Join(dir, File)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return errors.Join(os.MkdirAll(dir, 0o700), durable.WriteFile(path, fmt.Appendln(nil, Version)))
	} else if err != nil {
		return err
	}
	if err := Check(string(text)); err != nil {
		return fmt.Errorf("refusing to use %s: %w", dir, err)
	}
	return nil
}
