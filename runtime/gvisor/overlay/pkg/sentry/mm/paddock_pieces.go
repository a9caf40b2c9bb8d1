package mm

import (
	"errors"
	"io"

	"gvisor.dev/gvisor/pkg/context"
	"gvisor.dev/gvisor/pkg/errors/linuxerr"
	"gvisor.dev/gvisor/pkg/hostarch"
	"gvisor.dev/gvisor/pkg/safemem"
	"gvisor.dev/gvisor/pkg/sentry/memmap"
	"gvisor.dev/gvisor/pkg/usermem"

	"paddock.dev/paddock/runtime/gvisor/oom"
)

// copyInPieces is withVecInternalMappings for an f that goes on where its last call ended.
func (mm *MemoryManager) copyInPieces(ctx context.Context, ars hostarch.AddrRangeSeq, at hostarch.AccessType, opts usermem.IOOpts, f func(safemem.BlockSeq) (uint64, error)) (done int64, err error) {
	for {
		piece := ars.TakeFirst64(oom.PieceBytes)
		n, err := mm.withVecInternalMappings(ctx, piece, at, opts.IgnorePermissions, f)
		if n == 0 && done > 0 && errors.Is(err, io.EOF) {
			return done, nil
		}
		done += n
		if err != nil || n != piece.NumBytes() || n == ars.NumBytes() {
			return done, err
		}
		if !oom.Current().Proceed(ctx) {
			return done, linuxerr.EINTR
		}
		ars = ars.DropFirst64(n)
	}
}

func (mm *MemoryManager) zeroInPieces(ctx context.Context, ar hostarch.AddrRange, opts usermem.IOOpts) (int64, error) {
	return mm.copyInPieces(ctx, hostarch.AddrRangeSeqOf(ar), hostarch.Write, opts, safemem.ZeroSeq)
}

// commitInPieces is mapASLocked for a range that is to be committed, with the same preconditions.
func (mm *MemoryManager) commitInPieces(ctx context.Context, ar hostarch.AddrRange) error {
	for {
		pseg := mm.pmas.LowerBoundSegment(ar.Start)
		if !pseg.Ok() || max(ar.Start, pseg.Start()) >= ar.End {
			return nil
		}
		if !oom.Current().Proceed(ctx) {
			return linuxerr.EINTR
		}
		ar.Start = max(ar.Start, pseg.Start()) // mlockall(2) passes the whole address space.
		piece := hostarch.AddrRange{Start: ar.Start, End: ar.Start + min(ar.Length(), oom.PieceBytes)}
		if err := mm.mapASLocked(ctx, pseg, piece, memmap.PlatformEffectCommit); err != nil {
			return err
		}
		ar.Start = piece.End
	}
}

func commitsMuch(effect memmap.MMapPlatformEffect, ar hostarch.AddrRange) bool {
	return effect == memmap.PlatformEffectCommit && ar.Length() > oom.PieceBytes
}
