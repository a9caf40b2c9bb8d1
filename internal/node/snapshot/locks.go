package snapshot

import (
	"context"
	"sync"
)

// keyedLocks has a lock for each key. Unlike keymutex, it never makes two keys wait for each other.
type keyedLocks struct {
	held sync.Map // of channels that are closed at the unlock
}

func (l *keyedLocks) lock(ctx context.Context, key string) (unlock func(), _ error) {
	for mine := make(chan struct{}); ; {
		theirs, taken := l.held.LoadOrStore(key, mine)
		if !taken {
			return sync.OnceFunc(func() { l.held.Delete(key); close(mine) }), nil
		}
		if err := await(ctx, theirs.(chan struct{})); err != nil {
			return nil, err
		}
	}
}
