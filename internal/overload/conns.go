package overload

import (
	"container/list"
	"crypto/tls"
	"net"
	"sync"
)

// connTracker limits the connections that have no admitted request: new, idle, slow and
// unauthenticated ones. Past its capacity it closes the oldest.
type connTracker struct {
	capacity int

	mu      sync.Mutex
	conns   map[net.Conn]*trackedConn
	waiting list.List // Of *trackedConn, oldest first.
	weight  int       // Of those waiting.
}

type connKey struct{}

// trackedConn is guarded by the connTracker's mutex.
type trackedConn struct {
	conn               net.Conn
	requests, admitted int
	released           bool // The server has closed it, or handed it to a request.
	evicted            bool
	place              *list.Element // Nil unless it is waiting.
}

func (l *connTracker) add(conn net.Conn) *trackedConn {
	v := &trackedConn{conn: conn}
	if secure, ok := conn.(*tls.Conn); ok {
		v.conn = secure.NetConn() // Closing TLS writes to the peer, who may never read.
	}
	l.update(v, func() { l.conns[conn] = v })
	return v
}

// release forgets a connection once its requests have ended, so an unauthenticated client that
// switches protocols still counts.
func (l *connTracker) release(conn net.Conn) {
	l.mu.Lock()
	v := l.conns[conn]
	delete(l.conns, conn)
	l.mu.Unlock()
	if v != nil {
		l.update(v, func() { v.released = true })
	}
}

// update changes a connection, moves it to the back of the queue if it still counts, and closes those
// that are over the capacity.
func (l *connTracker) update(v *trackedConn, change func()) {
	var evicted []net.Conn
	l.mu.Lock()
	l.remove(v)
	change()
	if v.admitted == 0 && !v.evicted && (!v.released || v.requests > 0) {
		v.place = l.waiting.PushBack(v)
		l.weight += 1 + v.requests
	}
	for l.weight > l.capacity {
		oldest := l.waiting.Front().Value.(*trackedConn)
		l.remove(oldest)
		oldest.evicted, evicted = true, append(evicted, oldest.conn)
	}
	l.mu.Unlock()
	for _, conn := range evicted {
		_ = conn.Close()
	}
}

func (l *connTracker) remove(v *trackedConn) {
	if v.place != nil {
		l.waiting.Remove(v.place)
		v.place = nil
		l.weight -= 1 + v.requests
	}
}
