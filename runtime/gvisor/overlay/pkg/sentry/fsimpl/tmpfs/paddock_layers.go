package tmpfs

import (
	"gvisor.dev/gvisor/pkg/hostarch"
	"gvisor.dev/gvisor/pkg/sentry/memmap"
)

// prepareShrink takes the page of the new end out of its layer, which may need room on the disk.
// Zeroing its tail comes later, when an error would be a panic. It needs rf.dataMu.
func (rf *regularFile) prepareShrink(size uint64) error {
	seg := rf.data.FindSegment(size)
	if !seg.Ok() || size%hostarch.PageSize == 0 {
		return nil
	}
	return rf.inode.fs.mf.PrepareWrite(seg.FileRangeOf(memmap.MappableRange{Start: size, End: size + 1}))
}
