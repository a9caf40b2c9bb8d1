package gvisor

import (
	"context"
	"os"
	"time"

	"github.com/prometheus/procfs"

	"paddock.dev/paddock/internal/node/runtime"
)

const (
	// minProgressBytes is more than an idle kernel moves in runtime.StallTimeout, and far less than one that
	// works, however slow its disk or busy its machine.
	minProgressBytes = 64 << 10

	progressInterval = time.Second
)

func (s *sandbox) WhileProgressing(ctx context.Context) (_ context.Context, stop func()) {
	return watchProgress(ctx, func() uint64 { return bytesMoved(s.id) })
}

// watchProgress counts intervals and not the time, so that a daemon or a machine that was itself
// stopped does not blame the sandbox.
func watchProgress(ctx context.Context, moved func() uint64) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		ticker := time.NewTicker(progressInterval)
		defer ticker.Stop()
		var last uint64
		for idle := time.Duration(0); idle < runtime.StallTimeout; {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			idle += progressInterval
			if now := moved(); now >= last+minProgressBytes {
				last, idle = now, 0
			}
		}
		cancel(runtime.ErrStalled)
	}()
	return ctx, func() { cancel(nil) }
}

// bytesMoved adds up what a sandbox's kernel has read, written and faulted in. CPU time is left out,
// since a kernel may spin for ever. It is 0 while there is no kernel.
func bytesMoved(id string) (total uint64) {
	pid, err := kernelPID(id)
	if err != nil {
		return 0
	}
	sentry, err := procfs.NewProc(pid)
	if err != nil {
		return 0
	}
	if io, err := sentry.IO(); err == nil {
		total += io.RChar + io.WChar + io.ReadBytes + io.WriteBytes
	}
	if stat, err := sentry.Stat(); err == nil {
		total += uint64(stat.MinFlt+stat.MajFlt) * uint64(os.Getpagesize())
	}
	return total
}
