package spawn

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	// linger is how long output is awaited after a process ends, from children that still hold
	// its pipe: long enough for the likes of `cmd > >(tee log)`, short enough for `server &`.
	linger = 100 * time.Millisecond
	// maxPending is the most that a pipe holds, so the most that an ended process can have left.
	maxPending = 1 << 20
	// chunkBytes is what a child's pipes hold and one read takes: four times Linux's default, since
	// every switch between the child and the agent is dear.
	chunkBytes = 256 << 10
)

// chunks lends buffers for the moment of a read, so that a quiet process costs none.
var chunks = sync.Pool{New: func() any { return new([chunkBytes]byte) }}

// copy relays f, a pipe or terminal. It owns f, and keeps draining it for as long as any process
// holds the other end, so that one left in the background neither blocks nor gets SIGPIPE.
func (c *Child) copy(f *os.File, emit func([]byte)) {
	copied := make(chan struct{})
	go func() {
		defer f.Close()
		cutShort := errors.Is(pump(f, emit), os.ErrDeadlineExceeded)
		if cutShort {
			_ = f.SetReadDeadline(time.Time{})
			drain(f, emit)
		}
		close(copied)
		if cutShort {
			_ = pump(f, func([]byte) {})
		}
		<-c.done // Closing a terminal sooner would hang up on the child.
	}()
	<-c.done
	_ = f.SetReadDeadline(time.Now().Add(linger)) // It fails if f has ended and is closed.
	<-copied
}

// pump reads f to its end, which for a terminal is an error, or to its deadline.
func pump(f *os.File, emit func([]byte)) error {
	raw, err := f.SyscallConn()
	for n := 1; err == nil && n > 0; {
		err = raw.Read(func(fd uintptr) bool {
			var readErr error
			n, readErr = readChunk(fd, emit)
			return !errors.Is(readErr, syscall.EAGAIN)
		})
	}
	return err
}

// drain reads what f holds now. A slow reader may have kept it there past the deadline.
func drain(f *os.File, emit func([]byte)) {
	raw, err := f.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		for n, total := 1, 0; n > 0 && total < maxPending; total += n {
			n, _ = readChunk(fd, emit)
		}
	})
}

func readChunk(fd uintptr, emit func([]byte)) (int, error) {
	buf := chunks.Get().(*[chunkBytes]byte)
	defer chunks.Put(buf)
	n, err := syscall.Read(int(fd), buf[:])
	if n > 0 {
		emit(buf[:n])
	}
	return n, err
}
