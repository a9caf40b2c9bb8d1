package reach

import (
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// changes wakes the calls that wait for a Sandbox. It knows only of those that have a call.
type changes struct {
	mu     sync.Mutex
	topics map[client.ObjectKey]*topic
}

type topic struct {
	changes     *changes
	key         client.ObjectKey
	subscribers int
	changed     chan struct{}
}

func (c *changes) subscribe(key client.ObjectKey) *topic {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.topics == nil {
		c.topics = map[client.ObjectKey]*topic{}
	}
	t := c.topics[key]
	if t == nil {
		t = &topic{changes: c, key: key, changed: make(chan struct{})}
		c.topics[key] = t
	}
	t.subscribers++
	return t
}

func (c *changes) announce(key client.ObjectKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t := c.topics[key]; t != nil {
		close(t.changed)
		t.changed = make(chan struct{})
	}
}

// next is closed at the next change. Call it before reading the cache, so that none is missed.
func (t *topic) next() <-chan struct{} {
	t.changes.mu.Lock()
	defer t.changes.mu.Unlock()
	return t.changed
}

func (t *topic) cancel() {
	t.changes.mu.Lock()
	defer t.changes.mu.Unlock()
	if t.subscribers--; t.subscribers == 0 {
		delete(t.changes.topics, t.key)
	}
}
