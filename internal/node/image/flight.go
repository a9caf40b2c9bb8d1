package image

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const progressInterval = 250 * time.Millisecond

// progress counts the bytes of a download, which are written to it.
type progress struct{ done, total atomic.Int64 }

func (p *progress) Write(b []byte) (int, error) {
	p.done.Add(int64(len(b)))
	return len(b), nil
}

func (p *progress) tell(report func(done, total int64)) {
	if total := p.total.Load(); total > 0 && report != nil {
		report(p.done.Load(), total)
	}
}

// flights lets equal requests share a pull that belongs to none of them.
type flights struct {
	mu     sync.Mutex
	active map[string]*flight
}

type flight struct {
	waiters  int // guarded by flights.mu
	cancel   context.CancelFunc
	progress progress

	done chan struct{} // closed once img and err are set
	img  *Image
	err  error
}

type pullFunc func(context.Context, *progress) (*Image, error)

// join waits for the pull under key, starting it if there is none.
func (fs *flights) join(ctx context.Context, key string, report func(done, total int64), pull pullFunc) (*Image, error) {
	f := fs.enter(ctx, key, pull)
	defer fs.leave(key, f)
	tick := time.NewTicker(progressInterval)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-tick.C:
			f.progress.tell(report)
		case <-f.done:
			f.progress.tell(report)
			return f.img, f.err
		}
	}
}

func (fs *flights) enter(ctx context.Context, key string, pull pullFunc) *flight {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	f := fs.active[key]
	if f == nil {
		f = &flight{done: make(chan struct{})}
		ctx, f.cancel = context.WithCancel(context.WithoutCancel(ctx))
		if fs.active == nil {
			fs.active = map[string]*flight{}
		}
		fs.active[key] = f
		go func() {
			defer close(f.done)
			f.img, f.err = pull(ctx, &f.progress)
		}()
	}
	f.waiters++
	return f
}

// leave closes a finished flight to newcomers. The last to leave stops the pull and waits for it.
func (fs *flights) leave(key string, f *flight) {
	fs.mu.Lock()
	f.waiters--
	last := f.waiters == 0
	if fs.active[key] == f && (last || f.finished()) {
		delete(fs.active, key)
	}
	fs.mu.Unlock()
	if last {
		f.cancel()
		<-f.done
	}
}

func (f *flight) finished() bool {
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}

// keyedLock is a mutex for each string, and one that a context can give up on.
type keyedLock struct{ held sync.Map }

func (l *keyedLock) lock(ctx context.Context, key string) (unlock func(), err error) {
	mine := make(chan struct{})
	for {
		other, taken := l.held.LoadOrStore(key, mine)
		if !taken {
			return func() { l.held.Delete(key); close(mine) }, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
