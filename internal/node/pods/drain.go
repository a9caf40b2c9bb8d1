package pods

import "time"

// drainTimeout is the least time that a call has to finish before its sandbox moves.
const drainTimeout = 10 * time.Second

// drain spares the callers of a sandbox that moves, who did not ask for it. It first waits for the calls
// that were open at its start, and admits others meanwhile, so that a terminal or a long command holds
// up nobody else. It then refuses new calls, which wait at their callers, and waits for those others.
//
// The server closes each connection to a moving sandbox when it has no call, so once all are closed, no
// call can be on its way.
type drain struct {
	// until is the end of the current wait, and zero before the first.
	until    time.Time
	refusing bool
}

// callCounts says how many calls are open. Those from before the last drain began are also in earlier.
type callCounts struct {
	open, earlier int
	drains        int
}

// begin counts a call until end is called.
func (c *callCounts) begin() (end func()) {
	c.open++
	drains := c.drains
	return func() {
		if c.open--; drains != c.drains {
			c.earlier--
		}
	}
}

// drained advances d, and reports whether it is over.
func (l *loop) drained(d *drain) bool {
	if d.until.IsZero() {
		l.calls.drains, l.calls.earlier, d.until = l.calls.drains+1, l.calls.open, l.now.Add(drainTimeout)
	}
	if !d.refusing && (l.calls.earlier == 0 || l.due(d.until)) {
		d.refusing, d.until = true, l.now.Add(drainTimeout)
	}
	return d.refusing && (l.calls.open == l.calls.earlier || l.due(d.until))
}
