package tmpfs

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"gvisor.dev/gvisor/pkg/abi/linux"
	"gvisor.dev/gvisor/pkg/hostarch"
	"gvisor.dev/gvisor/pkg/sentry/kernel/auth"
	"gvisor.dev/gvisor/pkg/sentry/memmap"
	"gvisor.dev/gvisor/pkg/sentry/vfs"

	"paddock.dev/paddock/runtime/gvisor/filetree"
)

// SavedFiles are what the filesystems of a kernel that starts from files alone are filled with.
var SavedFiles filetree.Filesystems

// List returns the files of a tmpfs. The kernel must be paused.
func List(vfsfs *vfs.Filesystem) *filetree.File {
	fs := vfsfs.Impl().(*filesystem)
	fs.pack()
	fs.mu.RLock()
	defer fs.mu.RUnlock()
	return fs.root.list()
}

func (d *dentry) list() *filetree.File {
	f := &filetree.File{Xattrs: d.inode.allXattrs()}
	switch d.describe(&f.Entry); impl := d.inode.impl.(type) {
	case *deviceFile:
		f.Major, f.Minor = impl.major, impl.minor
	case *directory:
		for child := impl.childList.Front(); child != nil; child = child.Next() {
			// One with no inode is a reader's position. A socket is of no use without its listener.
			if child.inode != nil && linux.FileMode(child.inode.mode.Load()).FileType() != linux.ModeSocket {
				f.Unpacked = append(f.Unpacked, child.list())
			}
		}
	}
	return f
}

func (i *inode) allXattrs() map[string]string {
	access, inherited := i.accessACL.Load(), i.defaultACL.Load()
	if access == nil && inherited == nil {
		return maps.Clone(i.xattrs.RawXattrs())
	}
	xattrs := map[string]string{}
	maps.Copy(xattrs, i.xattrs.RawXattrs())
	for name, acl := range map[string]*vfs.PosixACL{linux.XATTR_NAME_POSIX_ACL_ACCESS: access, linux.XATTR_NAME_POSIX_ACL_DEFAULT: inherited} {
		if acl != nil {
			xattrs[name] = string(acl.Serialize(auth.NewRootUserNamespace()))
		}
	}
	return xattrs
}

// filler makes the files of a list in a new filesystem.
type filler struct {
	fs *filesystem
	// linked has the files with several names, by the Ino that they had.
	linked map[uint64]*inode
	used   []memmap.FileRange
}

// fillFromSavedFiles does nothing for a filesystem that is not among them.
func (fs *filesystem) fillFromSavedFiles() error {
	name := fs.mf.ResourceID().String()
	root := SavedFiles[name]
	if root == nil {
		return nil
	}
	delete(SavedFiles, name)
	fs.mu.Lock()
	defer fs.mu.Unlock()
	f := &filler{fs: fs, linked: map[uint64]*inode{}}
	if err := f.fill(fs.root.inode, root); err != nil {
		return fmt.Errorf("restoring the files of %s: %w", name, err)
	}
	slices.SortFunc(f.used, func(a, b memmap.FileRange) int { return cmp.Compare(a.Start, b.Start) })
	return fs.mf.RestoreRanges(f.used, fs.usage)
}

var errDoNotFit = errors.New("they do not fit in the sandbox's limits")

func (f *filler) fill(i *inode, from *filetree.File) error {
	switch impl := i.impl.(type) {
	case *directory:
		for child := range from.Files() {
			if err := f.add(impl, child); err != nil {
				return err
			}
		}
	case *symlink:
		if len(from.Target) >= shortSymlinkLen && !f.fs.accountPages(1) {
			return errDoNotFit
		}
	case *regularFile:
		impl.size.Store(from.Size)
		for _, extent := range from.Extents {
			if !f.fs.accountPages((extent.End - extent.Start) >> hostarch.PageShift) {
				return errDoNotFit
			}
			impl.data.InsertWithoutMerging(impl.data.LastGap(), memmap.MappableRange{Start: extent.Start, End: extent.End}, extent.Offset)
			f.used = append(f.used, memmap.FileRange{Start: extent.Offset, End: extent.Offset + extent.End - extent.Start})
		}
	}
	i.mode.Store(from.Mode)
	i.uid.Store(from.UID)
	i.gid.Store(from.GID)
	i.btime.Store(from.Born)
	i.atime.Store(from.Accessed)
	i.ctime.Store(from.Changed)
	i.mtime.Store(from.Modified)
	return i.setAllXattrs(from.Xattrs)
}

func (f *filler) add(dir *directory, from *filetree.File) (err error) {
	fs, mode := f.fs, linux.FileMode(from.Mode)
	i := f.linked[from.Ino]
	if i != nil {
		i.incLinksLocked()
		dir.insertChildLocked(fs.newDentry(i), from.Name)
		return nil
	}
	switch mode.FileType() {
	case linux.ModeDirectory:
		below, err := fs.newDirectory(0, 0, mode, nil)
		if err != nil {
			return errDoNotFit
		}
		dir.inode.incLinksLocked()
		dir.inode.incRef()
		dir.insertChildLocked(&below.dentry, from.Name)
		return f.fill(&below.inode, from)
	case linux.ModeRegular:
		i, err = fs.newRegularFile(0, 0, mode, nil)
	case linux.ModeSymlink:
		i, err = fs.newSymlink(0, 0, mode, from.Target, nil)
	case linux.ModeNamedPipe:
		i, err = fs.newNamedPipe(0, 0, mode, nil)
	default:
		i, err = fs.newDeviceFileLocked(0, 0, mode, from.Major, from.Minor, nil)
	}
	if err != nil {
		return errDoNotFit
	}
	if from.Links > 1 {
		f.linked[from.Ino] = i
	}
	dir.insertChildLocked(fs.newDentry(i), from.Name)
	return f.fill(i, from)
}

func (i *inode) setAllXattrs(xattrs map[string]string) error {
	for name, value := range xattrs {
		if name != linux.XATTR_NAME_POSIX_ACL_ACCESS && name != linux.XATTR_NAME_POSIX_ACL_DEFAULT {
			continue
		}
		acl, err := vfs.ParsePosixACL([]byte(value), auth.NewRootUserNamespace())
		if err != nil {
			return err
		}
		if delete(xattrs, name); name == linux.XATTR_NAME_POSIX_ACL_ACCESS {
			i.accessACL.Store(acl)
		} else {
			i.defaultACL.Store(acl)
		}
	}
	if len(xattrs) > 0 {
		i.xattrs.SetRawXattrs(xattrs)
	}
	return nil
}
