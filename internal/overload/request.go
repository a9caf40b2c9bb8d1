package overload

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"
)

type requestKey struct{}

// request is what a Guard knows of one request.
type request struct {
	guard   *Guard
	conn    *trackedConn
	address string

	mu       sync.Mutex
	w        http.ResponseWriter // Nil once the request has ended, which its context can outlast.
	stream   bool
	from     *shares // Nil until it is admitted.
	holder   string
	buffered int
}

func requestOf(ctx context.Context) *request {
	t, _ := ctx.Value(requestKey{}).(*request)
	return t
}

func (g *Guard) track(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := r.Context().Value(connKey{}).(*trackedConn)
		t := &request{guard: g, conn: v, address: r.RemoteAddr, w: w, stream: r.Header.Get("Upgrade") != ""}
		g.conns.update(v, func() { v.requests++ })
		defer t.end()
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), requestKey{}, t)))
	})
}

func (t *request) end() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.w = nil
	t.guard.conns.update(t.conn, func() {
		if t.conn.requests--; t.from != nil {
			t.conn.admitted--
		}
	})
	if t.from != nil {
		t.from.give(t.holder, 1)
	}
	if t.buffered > 0 {
		t.guard.buffered.give(t.holder, t.buffered)
	}
}

// Namespace is the holder that stands for all of a namespace's keys, tokens and service accounts.
func Namespace(name string) string { return "namespace " + name }

// Admit counts the request of ctx towards a holder's share until it ends, or returns a 429 or 503.
// It does nothing to a request that has been admitted, or that came through no Guard.
func Admit(ctx context.Context, holder string) error {
	t := requestOf(ctx)
	if t == nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.from != nil || t.w == nil {
		return nil
	}
	from := &t.guard.calls
	if t.stream {
		from = &t.guard.streams
	}
	if err := from.take(holder, 1); err != nil {
		return err
	}
	t.from, t.holder = from, holder
	t.guard.conns.update(t.conn, func() { t.conn.admitted++ })
	if t.stream {
		_ = http.NewResponseController(t.w).SetReadDeadline(time.Time{}) // It fails only if the caller has gone.
	}
	return nil
}

// ExpectStream has the request of ctx admitted as a stream, whose body may take any time. It must
// come before the check of the caller. A request to switch protocols is a stream anyway.
func ExpectStream(ctx context.Context) {
	if t := requestOf(ctx); t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.stream = true
	}
}

// AdmitStream is ExpectStream and then Admit.
func AdmitStream(ctx context.Context, holder string) error {
	ExpectStream(ctx)
	return Admit(ctx, holder)
}

// Buffer counts bytes that the request of ctx keeps in memory towards its holder's share until it
// ends, or returns a 429 or 503. It must come after Admit.
func Buffer(ctx context.Context, size int) error {
	t := requestOf(ctx)
	if t == nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.w == nil || size == 0 {
		return nil
	}
	if err := t.guard.buffered.take(t.holder, size); err != nil {
		return err
	}
	t.buffered += size
	return nil
}

// Verify runs a costly check of credentials that may be anyone's, in its turn, or returns a 429 or 503.
func Verify[T any](ctx context.Context, check func() (T, error)) (none T, err error) {
	t := requestOf(ctx)
	if t == nil {
		return check()
	}
	host, _, _ := net.SplitHostPort(t.address)
	holder := "address " + host
	if err := t.guard.unverified.take(holder, 1); err != nil {
		return none, err
	}
	defer t.guard.unverified.give(holder, 1)
	select {
	case t.guard.verifying <- struct{}{}:
		defer func() { <-t.guard.verifying }()
		return check()
	case <-ctx.Done():
		return none, t.guard.unverified.exhausted()
	}
}
