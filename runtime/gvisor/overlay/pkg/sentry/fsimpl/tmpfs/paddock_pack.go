package tmpfs

import (
	"context"
	"reflect"
	"slices"
	"sync/atomic"

	"gvisor.dev/gvisor/pkg/abi/linux"
	"gvisor.dev/gvisor/pkg/sentry/fsutil"
	"gvisor.dev/gvisor/pkg/sentry/memmap"
	"gvisor.dev/gvisor/pkg/sentry/vfs"
	"gvisor.dev/gvisor/pkg/state"

	"paddock.dev/paddock/runtime/gvisor/dirpack"
)

// A save replaces the objects of the files that nothing refers to with a listing in their directory,
// and the next use of that directory makes them again. So saves and restores cost only what is in use.
// Meanwhile a file keeps its pages, its inode number and its place in the directory, and still counts
// in the directory's children, links and references.

// packedHeap sums the HeapBytes of all directories' listings.
var packedHeap atomic.Int64

// PackedHeapBytes is what the kernel's heap would gain if every file were used.
func PackedHeapBytes() int64 { return packedHeap.Load() }

func init() {
	state.Register((*packedChildren)(nil))

	fields := 0
	for _, t := range []state.Type{(*dentry)(nil), (*inode)(nil), (*regularFile)(nil), (*symlink)(nil), (*directory)(nil)} {
		fields += len(t.StateFields())
	}
	if fields != 42 {
		panic("the files of tmpfs have other fields than those that describe and newChild know")
	}
}

// packedChildren is a field of a directory.
type packedChildren struct {
	// present is true while listing has entries. Both change under the directory's iterMu.
	present atomic.Bool
	listing dirpack.Listing
	// deleted has the former children that may still be open, and so point to the directory. It needs filesystem.mu.
	deleted []*dentry
}

func (p *packedChildren) set(listing dirpack.Listing) {
	packedHeap.Add(listing.HeapBytes - p.listing.HeapBytes)
	p.listing = listing
	p.present.Store(listing.Data != "")
}

func (*packedChildren) StateTypeName() string { return "pkg/sentry/fsimpl/tmpfs.packedChildren" }

func (*packedChildren) StateFields() []string { return []string{"data", "heapBytes", "deleted"} }

func (p *packedChildren) StateSave(sink state.Sink) {
	sink.SaveString(0, &p.listing.Data)
	sink.SaveInt64(1, &p.listing.HeapBytes)
	sink.Save(2, &p.deleted)
}

func (p *packedChildren) StateLoad(_ context.Context, source state.Source) {
	source.LoadString(0, &p.listing.Data)
	source.LoadInt64(1, &p.listing.HeapBytes)
	source.Load(2, &p.deleted)
	source.AfterLoad(func() {
		packedHeap.Add(p.listing.HeapBytes)
		p.present.Store(p.listing.Data != "")
	})
}

// children returns childMap with every child in it. childList then has them too, until the next save.
func (dir *directory) children() map[string]*dentry {
	if dir.packed.present.Load() {
		dir.unpack()
	}
	return dir.childMap
}

func (dir *directory) unpack() {
	dir.iterMu.Lock()
	defer dir.iterMu.Unlock()
	if !dir.packed.present.Load() {
		return
	}
	children := make(map[string]*dentry, dir.numChildren.Load())
	for name, child := range dir.childMap {
		children[name] = child
	}
	next := dir.childList.Front()
	for entry := range dir.packed.listing.Entries() {
		for range entry.After {
			next = next.Next()
		}
		child := dir.newChild(entry)
		if children[child.name] = child; next == nil {
			dir.childList.PushBack(child)
		} else {
			dir.childList.InsertBefore(next, child)
		}
	}
	dir.childMap = children
	dir.packed.set(dirpack.Listing{})
}

// noteRemoval is for a child that is leaving the directory.
func (dir *directory) noteRemoval(child *dentry) {
	if len(dir.packed.deleted) == cap(dir.packed.deleted) {
		dir.forgetClosed()
		// The next scan waits for as many removals as it will take steps.
		dir.packed.deleted = slices.Grow(slices.Clip(dir.packed.deleted), len(dir.packed.deleted))
	}
	dir.packed.deleted = append(dir.packed.deleted, child)
}

func (dir *directory) forgetClosed() {
	dir.packed.deleted = slices.DeleteFunc(dir.packed.deleted, func(d *dentry) bool {
		if moved := d.parent.Load() != &dir.dentry || dir.childMap[d.name] == d; moved {
			return true
		}
		if below, ok := d.inode.impl.(*directory); ok {
			if below.forgetClosed(); len(below.packed.deleted) > 0 {
				return false
			}
		}
		return d.inode.refs.ReadRefs() <= int64(min(d.inode.nlink.Load(), 1))
	})
}

// pack needs the kernel paused, since a system call may use a file for a moment with no reference.
func (fs *filesystem) pack() {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.root.pack()
}

func (d *dentry) pack() {
	dir, ok := d.inode.impl.(*directory)
	if !ok {
		return
	}
	dir.forgetClosed()
	for _, child := range dir.childMap {
		child.pack()
	}
	if dir.packed.present.Load() || dir.isBeingRead() {
		return
	}
	var (
		listing dirpack.Builder
		entry   dirpack.Entry
	)
	dir.childMap = nil
	for child, next := dir.childList.Front(), (*dentry)(nil); child != nil; child = next {
		next = child.Next()
		if child.describe(&entry); child.canPack(&entry) {
			listing.Add(&entry, child.objectBytes(&entry))
			entry.After = 0
			dir.childList.Remove(child)
			packedHeap.Add(-entry.Children.HeapBytes)
			continue
		}
		if entry.After++; dir.childMap == nil {
			dir.childMap = map[string]*dentry{}
		}
		dir.childMap[child.name] = child
	}
	dir.packed.set(listing.Listing())
}

// isBeingRead reports whether childList has a reader's position, which a listing cannot keep.
func (dir *directory) isBeingRead() bool {
	for child := dir.childList.Front(); child != nil; child = child.Next() {
		if child.inode == nil {
			return true
		}
	}
	return false
}

// describe fills in a file's entry, apart from After.
func (d *dentry) describe(e *dirpack.Entry) {
	i := d.inode
	*e = dirpack.Entry{
		Name: d.name, After: e.After, Ino: i.ino, Extents: e.Extents[:0],
		Mode: i.mode.Load(), UID: i.uid.Load(), GID: i.gid.Load(), Links: i.nlink.Load(),
		Born: i.btime.Load(), Accessed: i.atime.Load(), Changed: i.ctime.Load(), Modified: i.mtime.Load(),
	}
	switch impl := i.impl.(type) {
	case *directory:
		e.Size, e.Children = uint64(impl.numChildren.Load()), impl.packed.listing
	case *symlink:
		e.Target = impl.target
	case *regularFile:
		e.Size = impl.size.Load()
		for seg := impl.data.FirstSegment(); seg.Ok(); seg = seg.NextSegment() {
			e.Extents = append(e.Extents, dirpack.Extent{Start: seg.Start(), End: seg.End(), Offset: seg.Value()})
		}
	}
}

// canPack reports whether nothing but its directory refers to a file, and its entry holds all of it.
func (d *dentry) canPack(e *dirpack.Entry) bool {
	if d.inode.refs.ReadRefs() != ownRefs(e) || !d.inode.isPlain() {
		return false
	}
	switch impl := d.inode.impl.(type) {
	case *directory:
		return impl.childList.Empty() && len(impl.packed.deleted) == 0 && len(e.Children.Data) <= dirpack.MaxNestedBytes
	case *symlink:
		return e.Links == 1
	case *regularFile:
		return e.Links == 1 && impl.isPlain()
	}
	return false
}

// objectBytes is a little less than a file with that entry takes of the kernel's heap, so that a save
// never adds to what the sandbox is charged.
func (d *dentry) objectBytes(e *dirpack.Entry) int {
	const mapSlotBytes, extentBytes = 32, 32
	size := int(reflect.TypeOf(d.inode.impl).Elem().Size()) + len(e.Name) + len(e.Target) + mapSlotBytes
	if !d.inode.isDir() { // A directory has its dentry inside.
		size += int(reflect.TypeFor[dentry]().Size())
	}
	if len(e.Extents) >= fsutil.FileRangemaxDegree { // Fewer fit in the file's own object.
		size += extentBytes * len(e.Extents)
	}
	return size
}

// ownRefs counts the references on a file that is not in use: one for being linked, and one for each subdirectory.
func ownRefs(e *dirpack.Entry) int64 {
	if linux.FileMode(e.Mode).IsDir() {
		return int64(e.Links) - 1
	}
	return 1
}

func (i *inode) isPlain() bool {
	return i.accessACL.Load() == nil && i.defaultACL.Load() == nil && len(i.xattrs.RawXattrs()) == 0 && i.watches.Size() == 0 &&
		i.locks == vfs.FileLocks{} && i.writeCount == vfs.WriteCount{} && i.landlock == vfs.LandlockFileSlot{}
}

func (rf *regularFile) isPlain() bool {
	fs := rf.inode.fs
	return rf.mappings.IsEmpty() && rf.writableMappingPages == 0 && !rf.initiallyUnlinked && !rf.memfd &&
		rf.memoryUsageKind == fs.usage && rf.huge == fs.huge && rf.seals == linux.F_SEAL_SEAL
}

// newChild reverses describe. Unlike the filesystem's constructors, it accounts for nothing and cannot fail.
func (dir *directory) newChild(e *dirpack.Entry) (d *dentry) {
	fs := dir.inode.fs
	switch linux.FileMode(e.Mode).FileType() {
	case linux.ModeDirectory:
		below := &directory{}
		below.inode.impl, below.dentry.inode, d = below, &below.inode, &below.dentry
		d.vfsd.Init(d)
		below.numChildren.RacyStore(int64(e.Size))
		below.packed.set(e.Children)
	case linux.ModeSymlink:
		link := &symlink{target: e.Target}
		link.inode.impl, d = link, fs.newDentry(&link.inode)
	default:
		file := &regularFile{memoryUsageKind: fs.usage, huge: fs.huge, seals: linux.F_SEAL_SEAL}
		file.inode.impl, d = file, fs.newDentry(&file.inode)
		file.size.RacyStore(e.Size)
		for _, extent := range e.Extents {
			file.data.InsertWithoutMerging(file.data.LastGap(), memmap.MappableRange{Start: extent.Start, End: extent.End}, extent.Offset)
		}
	}
	d.name = e.Name
	d.parent.Store(&dir.dentry)
	i := d.inode
	i.fs, i.ino = fs, e.Ino
	i.refs.refCount.RacyStore(ownRefs(e))
	i.mode.RacyStore(e.Mode)
	i.uid.RacyStore(e.UID)
	i.gid.RacyStore(e.GID)
	i.nlink.RacyStore(e.Links)
	i.btime.RacyStore(e.Born)
	i.atime.RacyStore(e.Accessed)
	i.ctime.RacyStore(e.Changed)
	i.mtime.RacyStore(e.Modified)
	return d
}
