// Package filetree is the list of a snapshot's files, whose contents are in its layers. Unlike the
// kernel's state, every later build can read it, and so start from the files or compare them.
package filetree

import (
	"fmt"
	"io"
	"iter"

	"golang.org/x/sys/unix"

	"paddock.dev/paddock/runtime/gvisor/checked"
	"paddock.dev/paddock/runtime/gvisor/dirpack"
)

const (
	// FileName is the file of a snapshot that has the list.
	FileName = "files.img"

	// Magic begins that file, and ends in its version.
	Magic = "paddock files 1\n"
)

// Filesystems has the root of each by the name of its table of layers, which is CONTAINER:PATH. A root
// filesystem has only what differs from its image, as the upper layer of an overlay does.
type Filesystems map[string]*File

// File is a file of any type but a socket. Hard links have the same Ino, and each has all the rest too.
type File struct {
	dirpack.Entry
	// Major and Minor are a device's numbers.
	Major, Minor uint32
	// Xattrs includes POSIX ACLs, as getxattr(2) gives them.
	Xattrs map[string]string
	// Unpacked has those of a directory's files that are not in Children.
	Unpacked []*File
}

// Type returns the bits of S_IFMT.
func (f *File) Type() uint32 { return f.Mode & unix.S_IFMT }

// IsWhiteout reports whether the file stands for the removal of the image's.
func (f *File) IsWhiteout() bool { return f.Type() == unix.S_IFCHR && f.Major == 0 && f.Minor == 0 }

// IsOpaque reports whether a directory hides the image's.
func (f *File) IsOpaque() bool { return f.Xattrs["trusted.overlay.opaque"] == "y" }

// Files yields those of a directory.
func (f *File) Files() iter.Seq[*File] {
	return func(yield func(*File) bool) {
		for entry := range f.Children.Entries() {
			child := &File{Entry: *entry}
			if entry.Extents = nil; !yield(child) {
				return
			}
		}
		for _, child := range f.Unpacked {
			if !yield(child) {
				return
			}
		}
	}
}

// Write stores the list.
func (f Filesystems) Write(w io.Writer) error {
	if _, err := io.WriteString(w, Magic); err != nil {
		return err
	}
	return checked.Write(w, f)
}

// Read reverses Write.
func Read(r io.Reader) (f Filesystems, _ error) {
	magic := make([]byte, len(Magic))
	if _, err := io.ReadFull(r, magic); err != nil || string(magic) != Magic {
		return nil, fmt.Errorf("%s is damaged, or a newer Paddock wrote it: it begins with %q", FileName, magic)
	}
	if err := checked.Read(r, &f); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", FileName, err)
	}
	return f, nil
}
