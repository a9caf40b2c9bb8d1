package agent

import (
	"net/http"
	"sync"
)

// calls counts the requests under way, so that a node can let them finish before it moves the sandbox.
type calls struct {
	mu    sync.Mutex
	open  int
	quiet chan struct{} // closed when the last of them ends; nil while there are none
}

// begin returns what ends the call.
func (c *calls) begin() (end func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open++; c.open == 1 {
		c.quiet = make(chan struct{})
	}
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.open--; c.open == 0 {
			close(c.quiet)
			c.quiet = nil
		}
	}
}

// serveQuiet answers once no call is under way.
func (c *calls) serveQuiet(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	quiet := c.quiet
	c.mu.Unlock()
	if quiet != nil {
		select {
		case <-quiet:
		case <-r.Context().Done():
		}
	}
	w.WriteHeader(http.StatusNoContent)
}
