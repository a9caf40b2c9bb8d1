package overload

import (
	"container/list"
	"crypto/tls"
	"net"
	"sync"
)

// lobby holds the connections that do no tenant's work: new, idle and slow ones, and strangers'.
type lobby struct {
	capacity int

	mu      sync.Mutex
	conns   map[net.Conn]*visitor
	waiting list.List // Of *visitor, oldest first.
	weight  int       // Of those waiting.
}

type visitorKey struct{}

// visitor is a connection. The lobby's mutex guards it.
type visitor struct {
	conn               net.Conn
	requests, admitted int
	released           bool // The server has closed it, or handed it to a request.
	evicted            bool
	place              *list.Element // Nil unless it is waiting.
}

func (l *lobby) enter(conn net.Conn) *visitor {
	v := &visitor{conn: conn}
	if secure, ok := conn.(*tls.Conn); ok {
		v.conn = secure.NetConn() // Closing TLS writes to the peer, who may never read.
	}
	l.update(v, func() { l.conns[conn] = v })
	return v
}

// leave lets a connection go once its requests have ended. So a stranger who switches protocols still waits.
func (l *lobby) leave(conn net.Conn) {
	l.mu.Lock()
	v := l.conns[conn]
	delete(l.conns, conn)
	l.mu.Unlock()
	if v != nil {
		l.update(v, func() { v.released = true })
	}
}

// update changes a visitor, which then waits at the back if it waits at all, and makes room.
func (l *lobby) update(v *visitor, change func()) {
	var evicted []net.Conn
	l.mu.Lock()
	l.remove(v)
	change()
	if v.admitted == 0 && !v.evicted && (!v.released || v.requests > 0) {
		v.place = l.waiting.PushBack(v)
		l.weight += 1 + v.requests
	}
	for l.weight > l.capacity {
		oldest := l.waiting.Front().Value.(*visitor)
		l.remove(oldest)
		oldest.evicted, evicted = true, append(evicted, oldest.conn)
	}
	l.mu.Unlock()
	for _, conn := range evicted {
		_ = conn.Close()
	}
}

func (l *lobby) remove(v *visitor) {
	if v.place != nil {
		l.waiting.Remove(v.place)
		v.place = nil
		l.weight -= 1 + v.requests
	}
}
