// Package filediff compares the files of two snapshots, with no sandbox running.
package filediff

import (
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Request says what to compare.
type Request struct {
	From, To Snapshot
	// Path is a clean absolute path. Only what is at or below it is compared.
	Path string
	// Ignore has paths that are left out.
	Ignore []string
	// MaxChanges is how many to report.
	MaxChanges int
	// TextBytes is how much of the files' contents to report in all, and MaxFileBytes of one file.
	TextBytes, MaxFileBytes uint64
}

// Snapshot is a snapshot's directory, and the root filesystem of each container's image by its name.
type Snapshot struct {
	Dir    string
	Images map[string]string
	// ImagesOnly leaves out all that the sandbox has written.
	ImagesOnly bool
}

// Result has the changes in the order of their containers and paths.
type Result struct {
	Changes []Change
	// Truncated is true if there are more.
	Truncated bool
}

// Change is a path at which the snapshots differ in more than times and extended attributes.
type Change struct {
	Container, Path string
	// Before or After is nil if that snapshot has nothing there.
	Before, After *Version
}

// Version is a file in one snapshot.
type Version struct {
	// Mode is as stat(2) gives it.
	Mode, UID, GID uint32
	// Size is a regular file's.
	Size uint64
	// Target is a symbolic link's.
	Target string
	// Text is nil unless a regular file is UTF-8, and the request's limits leave room for it.
	Text *string
}

// maxNameBytes bounds the paths and link targets of a result, each of which may be of any length.
const maxNameBytes = 16 << 20

var errTruncated = errors.New("there are too many changes")

// Diff answers a request.
func Diff(request Request) (Result, error) {
	from, fromErr := request.From.open()
	to, toErr := request.To.open()
	if err := errors.Join(fromErr, toErr); err != nil {
		return Result{}, err
	}
	d := &differ{Request: request}
	for _, name := range namesOf(from, to) {
		var mount string
		d.container, mount, _ = strings.Cut(name, ":")
		if err := d.compare(mount, from[name], to[name]); errors.Is(err, errTruncated) {
			return Result{d.changes, true}, nil
		} else if err != nil {
			return Result{}, err
		}
	}
	return Result{Changes: d.changes}, nil
}

func namesOf(a, b map[string]*file) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(names)
	return slices.Compact(names)
}

type differ struct {
	Request
	container string
	changes   []Change
	nameBytes int
	buffers   [2][pieceBytes]byte
}

func isWithin(name, dir string) bool {
	return dir == "/" || name == dir || strings.HasPrefix(name, dir+"/")
}

// compare takes nil for a file that does not exist.
func (d *differ) compare(name string, a, b *file) error {
	wanted := isWithin(name, d.Path)
	if !wanted && !isWithin(d.Path, name) || isSameImageFile(a, b) || slices.Contains(d.Ignore, name) {
		return nil
	}
	if wanted {
		same, err := d.same(a, b)
		if err == nil && !same {
			err = d.report(name, a, b)
		}
		if err != nil {
			return err
		}
	}
	before, beforeErr := a.children()
	after, afterErr := b.children()
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return err
	}
	for _, child := range namesOf(before, after) {
		if err := d.compare(path.Join(name, child), before[child], after[child]); err != nil {
			return err
		}
	}
	return nil
}

func (d *differ) same(a, b *file) (bool, error) {
	switch {
	case a == nil || b == nil || a.version() != b.version() || a.Major != b.Major || a.Minor != b.Minor:
		return false, nil
	case a.Type() == unix.S_IFREG:
		return d.sameContents(a, b)
	}
	return true, nil
}

func (f *file) version() Version {
	v := Version{Mode: f.Mode, UID: f.UID, GID: f.GID, Target: f.Target}
	if f.Type() == unix.S_IFREG {
		v.Size = f.Size
	}
	return v
}

func (d *differ) report(name string, a, b *file) error {
	for _, f := range []*file{a, b} {
		if f != nil {
			d.nameBytes += len(name) + len(f.Target)
		}
	}
	if len(d.changes) == d.MaxChanges || d.nameBytes > maxNameBytes {
		return errTruncated
	}
	before, beforeErr := d.describe(a)
	after, afterErr := d.describe(b)
	d.changes = append(d.changes, Change{d.container, name, before, after})
	return errors.Join(beforeErr, afterErr)
}

func (d *differ) describe(f *file) (v *Version, err error) {
	if f == nil {
		return nil, nil
	}
	if v = new(f.version()); f.Type() == unix.S_IFREG && d.MaxFileBytes > 0 && f.Size <= min(d.MaxFileBytes, d.TextBytes) {
		if v.Text, err = f.text(); v.Text != nil {
			d.TextBytes -= f.Size
		}
	}
	return v, err
}
