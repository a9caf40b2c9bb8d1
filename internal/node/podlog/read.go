package podlog

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"
)

// ErrNoPrevious means that the container has not been restarted.
var ErrNoPrevious = errors.New("the container has no previous run")

// Query selects part of a log.
type Query struct {
	// Previous asks for the run before the latest restart.
	Previous bool
	// Follow goes on until the container exits.
	Follow     bool
	Timestamps bool
	Since      time.Time
	// TailLines is nil for all lines.
	TailLines *int64
}

// Copy writes the part of the log that q selects to w.
func (l *Log) Copy(ctx context.Context, w io.Writer, q Query) error {
	p := &printer{Query: q, w: w}
	if q.Previous {
		stored, err := os.ReadFile(l.path(previousFile))
		if errors.Is(err, fs.ErrNotExist) {
			return ErrNoPrevious
		}
		return errors.Join(err, p.print(tail(stored, q.TailLines)))
	}

	f := &follower{log: l}
	defer f.close()
	for first := true; ; first = false {
		stored, more, err := f.next()
		if err != nil {
			return err
		}
		if first {
			stored = tail(stored, q.TailLines)
		}
		if err := p.print(stored); err != nil || !q.Follow || more == nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-more:
		}
	}
}

// follower reads a log across rotations.
type follower struct {
	log     *Log
	file    *os.File
	reading *os.File // the log's own handle on that file, which changes when it rotates
}

// next returns the records since the last call, and a channel that is closed when there are more.
// The channel is nil once the log has ended.
func (f *follower) next() (stored []byte, more <-chan struct{}, err error) {
	l := f.log
	l.mu.Lock()
	defer l.mu.Unlock()
	if f.file == nil {
		stored, _ = os.ReadFile(l.path(rotatedFile)) // Most logs have never been rotated.
	} else if stored, err = io.ReadAll(f.file); err != nil {
		return nil, nil, err
	}
	if f.reading != l.file {
		f.close()
		if f.file, err = os.Open(l.path(currentFile)); err != nil {
			return nil, nil, err
		}
		f.reading = l.file
		var rest []byte
		rest, err = io.ReadAll(f.file)
		stored = append(stored, rest...)
	}
	if l.ended {
		return stored, nil, err
	}
	return stored, l.changed, err
}

func (f *follower) close() {
	if f.file != nil {
		_ = f.file.Close()
	}
}

// tail returns the records of the last n lines.
func tail(stored []byte, n *int64) []byte {
	if n == nil {
		return stored
	}
	start := len(stored)
	for lines := int64(0); start > 0; {
		before := bytes.LastIndexByte(stored[:start-1], '\n') + 1
		if _, _, whole := parse(stored[before:start]); whole || start == len(stored) {
			if lines++; lines > *n {
				break
			}
		}
		start = before
	}
	return stored[start:]
}

func parse(record []byte) (stamp, text []byte, whole bool) {
	stamp, rest, _ := bytes.Cut(record, []byte(" "))
	kind, text, _ := bytes.Cut(rest, []byte(" "))
	if string(kind) == "F" {
		return stamp, text, true
	}
	return stamp, bytes.TrimSuffix(text, []byte("\n")), false
}

type printer struct {
	Query
	w       io.Writer
	midLine bool
}

func (p *printer) print(stored []byte) error {
	out := make([]byte, 0, len(stored))
	for record := range bytes.Lines(stored) {
		stamp, text, whole := parse(record)
		if !p.Since.IsZero() {
			if at, _ := time.Parse(time.RFC3339Nano, string(stamp)); at.Before(p.Since) {
				continue
			}
		}
		if p.Timestamps && !p.midLine {
			out = append(append(out, stamp...), ' ')
		}
		out, p.midLine = append(out, text...), !whole
	}
	_, err := p.w.Write(out)
	return err
}
