// Package podlog keeps what containers print, within a bounded space.
//
// A container writes to a named pipe rather than a file, so it cannot fill the disk, and it keeps
// that pipe when the daemon restarts. Each line is stored as "TIME F text", or with P for F when the
// line goes on in the next record.
package podlog

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"

	"paddock.dev/paddock/internal/storage/space"
)

const (
	// MaxFileBytes is when a log is rotated. One rotated file is kept.
	MaxFileBytes = 10 << 20

	readBytes         = 16 << 10
	maxBytesPerSecond = 16 << 20

	pipeFile     = "pipe"
	currentFile  = "current"
	rotatedFile  = "rotated"
	previousFile = "previous"
	nextFile     = "next"
)

// Log is the output of one container.
type Log struct {
	dir     string
	pipe    *os.File
	stopped chan struct{}

	mu      sync.Mutex
	file    *os.File
	size    int64
	dropped int // bytes of output, since the last that was stored
	ended   bool
	changed chan struct{} // closed and replaced on every change
}

// Open starts or goes on collecting a log in dir.
func Open(dir string) (*Log, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	l := &Log{dir: dir, stopped: make(chan struct{}), changed: make(chan struct{})}
	if err := unix.Mkfifo(l.path(pipeFile), 0o600); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, &fs.PathError{Op: "mkfifo", Path: l.path(pipeFile), Err: err}
	}
	var err error
	if l.pipe, err = l.Writer(); err != nil {
		return nil, err
	}
	raw, err := l.pipe.SyscallConn()
	if err = errors.Join(err, l.reopen()); err != nil {
		return nil, errors.Join(err, l.pipe.Close())
	}
	go func() {
		defer close(l.stopped)
		// Collecting is work outside the container's cgroup, so one that floods its log is slowed.
		pace := rate.NewLimiter(maxBytesPerSecond, MaxFileBytes)
		var stored int
		for raw.Read(func(fd uintptr) bool { stored = l.collect(fd); return stored > 0 }) == nil {
			time.Sleep(pace.ReserveN(time.Now(), stored).Delay())
		}
	}()
	return l, nil
}

// Writer opens the pipe for a container. It is open for reading too, so that while the daemon is
// away a write waits instead of raising SIGPIPE.
func (l *Log) Writer() (*os.File, error) { return os.OpenFile(l.path(pipeFile), os.O_RDWR, 0) }

// End stores what the container printed before it exited, and lets followers finish.
func (l *Log) End() {
	if raw, err := l.pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			// Bounded by the pipe's capacity, in case something is still writing.
			for range (1 << 20) / readBytes {
				if l.collect(fd) == 0 {
					return
				}
			}
		})
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended = true
	l.notify()
}

// Restart makes the log so far the previous one, for a container that starts again.
func (l *Log) Restart() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended = false
	_ = os.Remove(l.path(rotatedFile))
	_ = l.rotate(previousFile) // Otherwise the two runs share a file.
	l.notify()
}

// Close stops collecting. The files stay.
func (l *Log) Close() error {
	l.End()
	err := l.pipe.Close()
	<-l.stopped
	l.mu.Lock()
	defer l.mu.Unlock()
	return errors.Join(err, l.file.Close())
}

var buffers = sync.Pool{New: func() any { return new([readBytes]byte) }}

// collect stores what the pipe holds, and returns the size of its records.
func (l *Log) collect(fd uintptr) int {
	buffer := buffers.Get().(*[readBytes]byte)
	defer buffers.Put(buffer)
	l.mu.Lock()
	defer l.mu.Unlock()
	n, _ := syscall.Read(int(fd), buffer[:])
	if n <= 0 {
		return 0
	}
	text := records(buffer[:n], time.Now())
	// On a full disk the output is dropped, and the container runs on.
	if l.store(text) == nil {
		l.dropped = 0
	} else {
		l.dropped += n
	}
	l.notify()
	return len(text)
}

// store writes all of some records or none.
func (l *Log) store(text []byte) error {
	if err := space.Check(l.dir, 0); err != nil {
		return err
	}
	if l.size >= MaxFileBytes {
		if err := l.rotate(rotatedFile); err != nil {
			return err
		}
	}
	if l.dropped > 0 {
		notice := fmt.Appendf(nil, "paddock: %d bytes of output were dropped while the node's disk was full\n", l.dropped)
		text = append(records(notice, time.Now()), text...)
	}
	if _, err := l.file.Write(text); err != nil {
		return errors.Join(err, l.file.Truncate(l.size))
	}
	l.size += int64(len(text))
	return nil
}

func records(output []byte, now time.Time) []byte {
	stamp := now.UTC().Format(time.RFC3339Nano)
	var out []byte
	for line := range bytes.Lines(output) {
		text, whole := bytes.CutSuffix(line, []byte("\n"))
		kind := " P "
		if whole {
			kind = " F "
		}
		out = append(append(append(append(out, stamp...), kind...), text...), '\n')
	}
	return out
}

// rotate makes the new file first, so that on a full disk it changes nothing.
func (l *Log) rotate(to string) error {
	if err := os.WriteFile(l.path(nextFile), nil, 0o600); err != nil {
		return err
	}
	old := l.file
	if err := errors.Join(os.Rename(l.path(currentFile), l.path(to)), os.Rename(l.path(nextFile), l.path(currentFile))); err != nil {
		return err
	}
	if err := l.reopen(); err != nil {
		return err
	}
	return old.Close()
}

func (l *Log) reopen() error {
	file, err := os.OpenFile(l.path(currentFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	l.file = file
	l.size, err = file.Seek(0, io.SeekEnd)
	return err
}

func (l *Log) notify() {
	close(l.changed)
	l.changed = make(chan struct{})
}

func (l *Log) path(name string) string { return filepath.Join(l.dir, name) }
