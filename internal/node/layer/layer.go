// Package layer keeps the layers of a node: the immutable files that hold sandboxes' pages.
//
// Each snapshot and each running sandbox has a hard link to every layer that it needs. So the
// filesystem counts the references, and no crash can leave the count wrong.
//
// A layer's name ends in the CRC-32C of its file, and a fixed modification time marks a file that has
// been checked and not written since. The kernel of a sandbox also checks each block when it first uses it.
package layer

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	suffix      = ".layer"
	pageBytes   = 4 << 10
	bufferBytes = 256 << 10
)

// These are the modification times of a layer that is known to be whole, and to be damaged.
var sealedAt, damagedAt = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(2000, 1, 2, 0, 0, 0, 0, time.UTC)

var namePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[a-z2-7]{26}-[0-9a-f]{8}\.layer`) })

// ErrDamaged means that a layer does not have the checksum in its name.
var ErrDamaged = errors.New("is damaged")

// FindName returns the first name of a layer in text, or "".
func FindName(text string) string { return namePattern().FindString(text) }

// IsName reports whether name is that of a layer, and so is safe in a path.
func IsName(name string) bool { return name != "" && FindName(name) == name }

// List returns the names of the layers in dir, which need not exist.
func List(dir string) (names []string, _ error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), suffix) {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// Seal marks a layer that has just been written as whole.
func Seal(path string) error { return os.Chtimes(path, time.Time{}, sealedAt) }

// Suspect has the next Verify read a layer.
func Suspect(path string) error { return os.Chtimes(path, time.Time{}, time.Now()) }

// Verify checks a layer if it has been written since it was last checked.
func Verify(path string) error {
	switch info, err := os.Stat(path); {
	case err != nil:
		return fmt.Errorf("layer %s is missing: %w", filepath.Base(path), err)
	case info.ModTime().Equal(sealedAt):
		return nil
	case info.ModTime().Equal(damagedAt):
		return fmt.Errorf("layer %s %w", info.Name(), ErrDamaged)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return check(file)
}

// check reads all of a layer, and leaves it marked as what it is.
func check(file *os.File) error {
	before, err := file.Stat()
	if err != nil {
		return err
	}
	mark := sealedAt
	err = Copy(io.Discard, io.NewSectionReader(file, 0, before.Size()), before.Name())
	if errors.Is(err, unix.EIO) {
		err = fmt.Errorf("layer %s %w: %w", before.Name(), ErrDamaged, unix.EIO)
	}
	if errors.Is(err, ErrDamaged) {
		mark = damagedAt
	} else if after, statErr := file.Stat(); err != nil || statErr != nil || !after.ModTime().Equal(before.ModTime()) {
		return errors.Join(err, statErr)
	}
	_ = unix.Futimes(int(file.Fd()), []unix.Timeval{unix.NsecToTimeval(time.Now().UnixNano()), unix.NsecToTimeval(mark.UnixNano())}) // It costs only a reading.
	return err
}

// Copy copies the layer that has a name, and fails at the end if that is not what r held.
func Copy(w io.Writer, r io.Reader, name string) error {
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	// The wrapper hides WriteTo, which would bring a smaller buffer of its own.
	if _, err := io.CopyBuffer(io.MultiWriter(sum, w), struct{ io.Reader }{r}, make([]byte, bufferBytes)); err != nil {
		return fmt.Errorf("copying layer %s: %w", name, err)
	}
	if !strings.HasSuffix(name, fmt.Sprintf("-%08x%s", sum.Sum32(), suffix)) {
		return fmt.Errorf("layer %s %w: its checksum is %08x", name, ErrDamaged, sum.Sum32())
	}
	return nil
}

// Receive writes the layer that r holds to a new file at path, if it is whole.
func Receive(path string, r io.Reader, size int64) (err error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	err = errors.Join(Copy(&sparseWriter{file: file}, io.LimitReader(r, size), filepath.Base(path)), file.Truncate(size), file.Close())
	if err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return Seal(path)
}

// sparseWriter leaves holes for pages of zeros, as the kernel that wrote the layer did.
type sparseWriter struct {
	file   *os.File
	offset int64
}

func (w *sparseWriter) Write(data []byte) (int, error) {
	var zeros [pageBytes]byte
	for rest := data; len(rest) > 0; {
		n, isHole := 0, false
		for n < len(rest) {
			page := rest[n:min(len(rest), n+pageBytes-int(w.offset+int64(n))%pageBytes)]
			if empty := bytes.Equal(page, zeros[:len(page)]); n == 0 {
				isHole = empty
			} else if empty != isHole {
				break
			}
			n += len(page)
		}
		if !isHole {
			if _, err := w.file.WriteAt(rest[:n], w.offset); err != nil {
				return 0, err
			}
		}
		rest, w.offset = rest[n:], w.offset+int64(n)
	}
	return len(data), nil
}
