package files

import (
	"context"
	"crypto/rand"
	"net/http"
	"sync"

	"connectrpc.com/connect"
	"github.com/fsnotify/fsnotify"

	"paddock.dev/paddock/internal/agent/gen/filesystempb"
	"paddock.dev/paddock/internal/agent/wire"
)

// Collectors outlive their callers, so both their number and what each holds are bounded.
const (
	maxCollectors = 100
	maxCollected  = 20_000
)

// WatchDir streams the changes in a directory.
func (s *Service) WatchDir(ctx context.Context, req *connect.Request[filesystempb.WatchDirRequest], stream *connect.ServerStream[filesystempb.WatchDirResponse]) error {
	type response = filesystempb.WatchDirResponse
	w, err := s.watch(req.Header(), req.Msg)
	if err != nil {
		return err
	}
	defer w.Close()
	if err := stream.Send(&response{Event: &filesystempb.WatchDirResponse_Start{Start: &filesystempb.WatchDirResponse_StartEvent{}}}); err != nil {
		return err
	}
	return w.run(ctx, wire.NewKeepalive(req.Header()), func(change *filesystempb.FilesystemEvent) error {
		if change == nil {
			return stream.Send(&response{Event: &filesystempb.WatchDirResponse_Keepalive{Keepalive: &filesystempb.WatchDirResponse_KeepAlive{}}})
		}
		return stream.Send(&response{Event: &filesystempb.WatchDirResponse_Filesystem{Filesystem: change}})
	})
}

func (s *Service) watch(h http.Header, req watchRequest) (*watcher, error) {
	_, root, err := s.resolve(h, req.GetPath())
	if err != nil {
		return nil, err
	}
	return s.newWatcher(root, req)
}

// run passes changes to emit, and nil when a keepalive is due, until ctx ends or something fails.
func (w *watcher) run(ctx context.Context, keepalive wire.Keepalive, emit func(*filesystempb.FilesystemEvent) error) error {
	for {
		changes := []*filesystempb.FilesystemEvent{nil}
		var failure error
		select {
		case <-keepalive.Due():
		case event := <-w.Events:
			changes, failure = w.changes(event)
		case err := <-w.Errors:
			return w.failure(err)
		case <-ctx.Done():
			return ctx.Err()
		}
		for _, change := range changes {
			if err := emit(change); err != nil {
				return err
			}
		}
		if failure != nil {
			return failure
		}
	}
}

// collector keeps a watcher's changes for a caller that polls.
type collector struct {
	stop func()

	mu      sync.Mutex
	changes []*filesystempb.FilesystemEvent
	err     error // Why collecting has ended, if it has.
}

func collect(w *watcher) *collector {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	c := &collector{stop: func() { cancel(); running.Wait() }}
	running.Go(func() {
		defer w.Close()
		err := w.run(ctx, wire.Keepalive{}, func(change *filesystempb.FilesystemEvent) error {
			c.mu.Lock()
			defer c.mu.Unlock()
			if len(c.changes) == maxCollected {
				return w.failure(fsnotify.ErrEventOverflow)
			}
			c.changes = append(c.changes, change)
			return nil
		})
		c.mu.Lock()
		defer c.mu.Unlock()
		c.err = err
	})
	return c
}

// take hands over what has been collected, and only after that the reason why no more will be.
func (c *collector) take() ([]*filesystempb.FilesystemEvent, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	changes := c.changes
	c.changes = nil
	if len(changes) == 0 {
		return nil, c.err
	}
	return changes, nil
}

// CreateWatcher starts to collect the changes in a directory.
func (s *Service) CreateWatcher(_ context.Context, req *connect.Request[filesystempb.CreateWatcherRequest]) (*connect.Response[filesystempb.CreateWatcherResponse], error) {
	w, err := s.watch(req.Header(), req.Msg)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.collectors) == maxCollectors {
		w.Close()
		return nil, wire.Errorf(connect.CodeResourceExhausted, "the sandbox has reached its limit of %d watchers: remove one", maxCollectors)
	}
	id := rand.Text()
	s.collectors[id] = collect(w)
	return connect.NewResponse(&filesystempb.CreateWatcherResponse{WatcherId: id}), nil
}

// GetWatcherEvents hands over the changes collected since it was last called.
func (s *Service) GetWatcherEvents(_ context.Context, req *connect.Request[filesystempb.GetWatcherEventsRequest]) (*connect.Response[filesystempb.GetWatcherEventsResponse], error) {
	c, err := s.collector(req.Msg.GetWatcherId())
	if err != nil {
		return nil, err
	}
	changes, err := c.take()
	return connect.NewResponse(&filesystempb.GetWatcherEventsResponse{Events: changes}), err
}

// RemoveWatcher stops collecting.
func (s *Service) RemoveWatcher(_ context.Context, req *connect.Request[filesystempb.RemoveWatcherRequest]) (*connect.Response[filesystempb.RemoveWatcherResponse], error) {
	c, err := s.collector(req.Msg.GetWatcherId())
	if err != nil {
		return nil, err
	}
	c.stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.collectors, req.Msg.GetWatcherId())
	return connect.NewResponse(&filesystempb.RemoveWatcherResponse{}), nil
}

func (s *Service) collector(id string) (*collector, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c, ok := s.collectors[id]; ok {
		return c, nil
	}
	return nil, wire.Errorf(connect.CodeNotFound, "watcher %q not found", id)
}

// Close stops every collector.
func (s *Service) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.collectors {
		c.stop()
	}
}
