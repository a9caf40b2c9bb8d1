package agentclient

import (
	"errors"
	"io"
	"sync"
)

const (
	pieceBytes = 32 << 10
	batchBytes = 256 << 10
)

// batches are lent only while they hold something, so a quiet stream costs none.
var batches = sync.Pool{New: func() any { return new([batchBytes]byte) }}

// gather passes what from yields to send, which must not keep it. Nothing is held back, but all that
// arrives during one send goes out in the next, so a slow receiver gets few and large writes.
// It returns at the end of from or at the first failure. If that is send's, a Read may outlast it.
func gather(from io.Reader, send func([]byte) error) error {
	g := &gatherer{}
	g.changed.L = &g.mu
	go g.read(from)
	for {
		batch, err := g.take()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		err = send(batch)
		batches.Put((*[batchBytes]byte)(batch[:batchBytes]))
		if err != nil {
			g.add(nil, err)
			return err
		}
	}
}

type gatherer struct {
	mu      sync.Mutex
	changed sync.Cond
	batch   []byte // Nil while nothing waits.
	end     error
}

func (g *gatherer) read(from io.Reader) {
	for piece := make([]byte, pieceBytes); ; {
		if n, err := from.Read(piece); !g.add(piece[:n], err) {
			return
		}
	}
}

// add appends a piece once there is room, and reports whether more is wanted.
func (g *gatherer) add(piece []byte, end error) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	for g.end == nil && len(g.batch)+len(piece) > batchBytes {
		g.changed.Wait()
	}
	if g.end != nil {
		return false
	}
	if g.batch == nil && len(piece) > 0 {
		g.batch = batches.Get().(*[batchBytes]byte)[:0]
	}
	g.batch, g.end = append(g.batch, piece...), end
	g.changed.Broadcast()
	return end == nil
}

// take returns all that has been gathered, and after the last of it the reason why no more comes.
func (g *gatherer) take() ([]byte, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for g.batch == nil {
		if g.end != nil {
			return nil, g.end
		}
		g.changed.Wait()
	}
	batch := g.batch
	g.batch = nil
	g.changed.Broadcast()
	return batch, nil
}
