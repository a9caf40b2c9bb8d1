package fakeapi

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// process is all that a restart loses.
type process struct {
	reconciler reconcile.Reconciler
	watch      func(client.Object) []reconcile.Request

	cached    store
	uncached  []Change    // since the start; the first synced[kind] of them have reached the cache
	unhandled []Change    // in the cache, but not yet seen by watch
	written   map[key]int // how many changes the cache needs to show the controller's last write
	synced    map[reflect.Type]int

	due  map[string]time.Time
	busy map[string]bool
}

// Start runs a reconciler, in the place of any before it, on a fresh cache. watch says which
// requests a change of an object leads to.
func (s *Sim) Start(r reconcile.Reconciler, watch func(client.Object) []reconcile.Request) {
	s.process = process{
		reconciler: r, watch: watch, cached: maps.Clone(s.stored),
		written: map[key]int{}, synced: map[reflect.Type]int{}, due: map[string]time.Time{}, busy: map[string]bool{},
	}
	for _, obj := range s.stored.sorted(nil) {
		s.unhandled = append(s.unhandled, Change{New: obj})
	}
}

// Step does one thing at random: it moves the cache or the clock on, delivers an event, lands the
// late writes, or runs a pass. Called from Meanwhile, it acts as another worker.
func (s *Sim) Step() {
	switch n := s.IntN(20); {
	case n < 4:
		s.syncSome()
	case n < 10:
		s.handle()
	case n < 18:
		s.work()
	case n < 19:
		s.now = s.now.Add(time.Duration(s.IntN(1500)) * time.Millisecond)
	default:
		s.LandLateWrites()
	}
}

// Settle stops the faults and runs until nothing is due within horizon. A pass runs only if an
// event, an error or a timer asks for it, so a wake-up that the controller loses stays lost.
func (s *Sim) Settle(horizon time.Duration) error {
	s.Faulty, s.Meanwhile = false, func() {}
	s.LandLateWrites()
	end := s.now.Add(horizon)
	for range 10000 {
		for _, c := range s.uncached {
			s.sync(c.key().kind, len(s.uncached))
		}
		if s.handle() || s.work() {
			continue
		}
		next := slices.MinFunc(append(slices.Collect(maps.Values(s.due)), end), time.Time.Compare)
		if s.now = next; next.Equal(end) {
			return nil
		}
	}
	return errors.New("the controller never comes to rest")
}

// sync brings the cache of one kind up to the given number of changes. Each kind has its own watch.
func (s *Sim) sync(kind reflect.Type, upTo int) {
	for ; s.synced[kind] < upTo; s.synced[kind]++ {
		if c := s.uncached[s.synced[kind]]; c.key().kind == kind {
			s.cached.apply(c)
			s.unhandled = append(s.unhandled, c)
		}
	}
}

func (s *Sim) syncSome() {
	if len(s.uncached) > 0 {
		i := len(s.uncached) - 1 - s.IntN(min(10, len(s.uncached)))
		s.sync(s.uncached[i].key().kind, i+1)
	}
}

func (s *Sim) handle() bool {
	changes := s.unhandled
	s.unhandled = nil
	for _, c := range changes {
		for _, obj := range []client.Object{c.Old, c.New} {
			if obj == nil {
				continue
			}
			for _, request := range s.watch(obj) {
				s.schedule(request.Name, 0)
			}
		}
	}
	return len(changes) > 0
}

func (s *Sim) schedule(name string, after time.Duration) {
	if at, ok := s.due[name]; !ok || s.now.Add(after).Before(at) {
		s.due[name] = s.now.Add(after)
	}
}

func (s *Sim) work() bool {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(s.due)), func(name string) bool { return s.busy[name] || s.due[name].After(s.now) })
	if len(names) == 0 {
		return false
	}
	name := names[s.IntN(len(names))]
	delete(s.due, name)
	s.busy[name] = true
	result, err := s.reconciler.Reconcile(context.Background(), reconcile.Request{Name: name})
	delete(s.busy, name)
	if err != nil {
		s.schedule(name, 0)
	} else if result.RequeueAfter > 0 {
		s.schedule(name, result.RequeueAfter)
	}
	return true
}
