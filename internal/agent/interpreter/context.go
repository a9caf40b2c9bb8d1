package interpreter

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"connectrpc.com/connect"

	"paddock.dev/paddock/internal/agent/wire"
)

// codeContext is a place where cells share their variables. It outlives its kernels.
type codeContext struct {
	ID       string `json:"id"`
	Language string `json:"language"`
	Dir      string `json:"cwd"`

	start func() (*kernel, error)
	// turn is full while a caller talks to the kernel.
	turn chan struct{}

	mu      sync.Mutex
	kernel  *kernel // nil until it is needed
	removed bool
}

// use waits for its turn, starts a kernel if there is none, and calls do.
func (c *codeContext) use(ctx context.Context, do func(*kernel)) error {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	k, isNew, err := c.current()
	if isNew {
		err = k.awaitReady()
	}
	if err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	do(k)
	return nil
}

func (c *codeContext) current() (_ *kernel, isNew bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.removed:
		return nil, false, errNoContext(c.ID)
	case c.kernel != nil && !c.kernel.process.Ended():
		return c.kernel, false, nil
	}
	c.kernel, err = c.start()
	return c.kernel, err == nil, err
}

// stop kills the kernel, and with it any cell that is running.
func (c *codeContext) stop(forGood bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.removed = c.removed || forGood
	if c.kernel != nil {
		c.kernel.kill()
	}
}

// errorEvent is a failure of the context, in the form of a cell's own.
func errorEvent(name, format string, args ...any) []byte {
	line, _ := json.Marshal(map[string]string{"type": "error", "name": name, "value": fmt.Sprintf(format, args...), "traceback": ""})
	return append(line, '\n')
}

func errNoContext(id string) error {
	return wire.Errorf(connect.CodeNotFound, "context %.100q was not found", id)
}
