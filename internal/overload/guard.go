// Package overload bounds what callers can make a server hold, and shares it among tenants.
//
// A request belongs to nobody until the code that checks its credentials calls Admit. From then on
// it counts towards its tenant's share, and may be refused with a StatusError, which each API
// writes in its own shape. Before then it is never refused, so no flood can fail a health check;
// unauthenticated connections are closed instead, oldest first, when there are too many.
package overload

import (
	"context"
	"net"
	"net/http"
	"time"
)

// Limits are the sizes of a Guard. Of the first four, one holder can take half.
type Limits struct {
	// Calls are requests that end soon. Streams last as long as their callers like.
	Calls, Streams int
	// Buffered are the bytes of streams' bodies that are kept whole in memory.
	Buffered int
	// Unverified are requests whose unknown credentials wait to be looked up, Verifying at a time.
	Unverified, Verifying int
	// Unauthenticated counts the connections that have no admitted request, and the requests on them.
	Unauthenticated int
	// Read is the time for a request to arrive, or for a stream's headers.
	Read time.Duration
}

// Defaults returns the limits that docs/limits.md states.
func Defaults() Limits {
	return Limits{Calls: 2048, Streams: 16384, Buffered: 256 << 20, Unverified: 2048, Verifying: 16, Unauthenticated: 4096, Read: time.Minute}
}

// Guard keeps the counts of one process, across all of its listeners.
type Guard struct {
	limits                               Limits
	calls, streams, buffered, unverified shares
	verifying                            chan struct{}
	conns                                connTracker
}

// New returns a Guard with nothing under way.
func New(limits Limits) *Guard {
	return &Guard{
		limits:     limits,
		calls:      shares{what: "calls under way", free: limits.Calls, held: map[string]int{}},
		streams:    shares{what: "open streams", free: limits.Streams, held: map[string]int{}},
		buffered:   shares{what: "bytes of requests in memory", free: limits.Buffered, held: map[string]int{}},
		unverified: shares{what: "unknown credentials to check", free: limits.Unverified, held: map[string]int{}},
		verifying:  make(chan struct{}, limits.Verifying),
		conns:      connTracker{capacity: limits.Unauthenticated, conns: map[net.Conn]*trackedConn{}},
	}
}

// Server returns a server of handler whose requests' contexts derive from ctx.
func (g *Guard) Server(ctx context.Context, handler http.Handler) *http.Server {
	return &http.Server{
		Handler:           g.track(handler),
		ReadHeaderTimeout: g.limits.Read / 2,
		ReadTimeout:       g.limits.Read,
		IdleTimeout:       2 * time.Minute,
		HTTP2: &http.HTTP2Config{
			// Above a tenant's shares, or its client would queue calls behind streams, unseen.
			MaxConcurrentStreams: g.limits.Calls + g.limits.Streams,
			// Several times a stream's 1 MiB, or one stalled upload would stall the connection.
			MaxReceiveBufferPerConnection: 16 << 20,
		},
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, g.conns.add(conn))
		},
		ConnState: func(conn net.Conn, state http.ConnState) {
			if state == http.StateClosed || state == http.StateHijacked {
				g.conns.release(conn)
			}
		},
	}
}

// Within returns a server for the connections that are tunnelled through the request of ctx. Each
// request inside counts by itself.
func Within(ctx context.Context, handler http.Handler) *http.Server {
	if t := requestOf(ctx); t != nil {
		return t.guard.Server(ctx, handler)
	}
	return New(Defaults()).Server(ctx, handler)
}
