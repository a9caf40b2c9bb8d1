package filediff

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"paddock.dev/paddock/runtime/gvisor/dirpack"
	"paddock.dev/paddock/runtime/gvisor/filetree"
	"paddock.dev/paddock/runtime/gvisor/layers"
)

// filesystem is one of a snapshot's.
type filesystem struct {
	saved *layers.Saved
	table string
	// image is nil for one that began empty.
	image *os.Root
}

// file is what a sandbox saw at a path: its own file, or else its image's.
type file struct {
	*filetree.File
	of *filesystem
	// own is false if File only describes the image's.
	own bool
	// inImage is the path in the image of a file that is not own, or of a directory that shows the
	// image's files too. Otherwise it is "".
	inImage string
}

func (f *file) isDir() bool { return f != nil && f.Type() == unix.S_IFDIR }

// isSameImageFile reports whether two files are known to be equal, with all that is below them.
func isSameImageFile(a, b *file) bool {
	return a != nil && b != nil && !a.own && !b.own && a.of.image.Name() == b.of.image.Name()
}

// children returns nothing for a file that is nil or is no directory.
func (f *file) children() (map[string]*file, error) {
	if !f.isDir() {
		return nil, nil
	}
	children, err := f.childrenInImage()
	for child := range f.Files() {
		below := children[child.Name]
		switch merged := (&file{File: child, of: f.of, own: true}); {
		case child.IsWhiteout():
			delete(children, child.Name)
		case merged.isDir() && below.isDir() && !child.IsOpaque():
			merged.inImage = below.inImage
			fallthrough
		default:
			children[child.Name] = merged
		}
	}
	return children, err
}

func (f *file) childrenInImage() (map[string]*file, error) {
	children := map[string]*file{}
	if f.inImage == "" {
		return children, nil
	}
	dir, err := f.of.image.Open(f.inImage)
	if err != nil {
		return children, err
	}
	defer dir.Close()
	found, err := dir.Readdir(0)
	for _, info := range found {
		stat, name := info.Sys().(*syscall.Stat_t), path.Join(f.inImage, info.Name())
		child := &filetree.File{
			Entry: dirpack.Entry{Name: info.Name(), Mode: stat.Mode, UID: stat.Uid, GID: stat.Gid, Size: uint64(stat.Size)},
			Major: unix.Major(stat.Rdev), Minor: unix.Minor(stat.Rdev),
		}
		if info.Mode().Type() == fs.ModeSymlink {
			var linkErr error
			child.Target, linkErr = f.of.image.Readlink(name)
			err = errors.Join(err, linkErr)
		}
		children[child.Name] = &file{File: child, of: f.of, inImage: name}
	}
	return children, err
}

// open returns the root of each filesystem, by CONTAINER:PATH.
func (s Snapshot) open() (map[string]*file, error) {
	list, err := os.Open(filepath.Join(s.Dir, filetree.FileName))
	if err != nil {
		return nil, err
	}
	defer list.Close()
	trees, treesErr := filetree.Read(list)
	saved, err := layers.OpenSaved(s.Dir)
	if err := errors.Join(treesErr, err); err != nil {
		return nil, err
	}
	roots := map[string]*file{}
	for name, tree := range trees {
		if s.ImagesOnly {
			tree.Children, tree.Unpacked = dirpack.Listing{}, nil
		}
		roots[name] = &file{File: tree, of: &filesystem{saved: saved, table: name}, own: true}
	}
	for container, dir := range s.Images {
		if root := roots[container+":/"]; root != nil {
			if root.of.image, err = os.OpenRoot(dir); err != nil {
				return nil, err
			}
			root.inImage = "."
		}
	}
	return roots, nil
}
