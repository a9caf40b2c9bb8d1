package memory

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"paddock.dev/paddock/internal/node/runtime"
)

func TestRoom(t *testing.T) {
	for name, test := range map[string]struct {
		pools []runtime.Pool
		want  room
	}{
		"a small total":   {[]runtime.Pool{{Bytes: 1024 * mib, FreeBytes: 1000 * mib}}, room{744, 744}},
		"a large total":   {[]runtime.Pool{{Bytes: 32768 * mib, FreeBytes: 1000 * mib}}, room{-536, -536}},
		"a small machine": {[]runtime.Pool{{Bytes: 2048 * mib, FreeBytes: 200 * mib, Machine: true}}, room{72, 168}},
		"the least":       {[]runtime.Pool{{Bytes: 32768 * mib, FreeBytes: 600 * mib, Machine: true}, {Bytes: 1024 * mib, FreeBytes: 1000 * mib}}, room{88, 472}},
	} {
		if got := roomIn(test.pools); got != (room{test.want.growing * mib, test.want.all * mib}) {
			t.Errorf("%s: got %d bytes, want %d MiB", name, got, test.want)
		}
	}
}

func TestInterval(t *testing.T) {
	for left, want := range map[int64]time.Duration{-mib: minInterval, 0: minInterval, 2048 * mib: 250 * time.Millisecond, roomIn(nil).growing: maxInterval} {
		if got := interval(left, 2); got != want {
			t.Errorf("with %d bytes: got %s, want %s", left, got, want)
		}
	}
}

func TestAttempts(t *testing.T) {
	holders := []holder{
		{Sandbox{UID: "tiny"}, 10 * mib, false},
		{Sandbox{UID: "reserved", RequestBytes: 2000 * mib}, 1900 * mib, false},
		{Sandbox{UID: "growing"}, 300 * mib, true},
		{Sandbox{UID: "large"}, 900 * mib, false},
	}
	for left, want := range map[room][]string{
		{-1, 1}: {"growing 16 false"},
		{-1, -1}: {
			"large 16 false", "growing 16 false", "reserved 16 false", "growing 0 false",
			"large 16 true", "growing 16 true", "reserved 16 true", "growing 0 true",
		},
	} {
		var got []string
		for _, a := range attempts(holders, left) {
			got = append(got, fmt.Sprint(a.UID, " ", a.candidates.LeastBytes/mib, " ", a.candidates.Essential))
		}
		if !slices.Equal(got, want) {
			t.Errorf("with %+v: got %q, want %q", left, got, want)
		}
	}
}

// kernel has files, and processes from the largest down.
type kernel struct {
	mu        sync.Mutex
	files     int64
	processes []int64
	stalls    int
}

func (k *kernel) MemoryBytes() (int64, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	total := k.files
	for _, bytes := range k.processes {
		total += bytes
	}
	return total, nil
}

func (k *kernel) StallMemory(context.Context, time.Duration) error {
	k.change(func() { k.stalls++ })
	return nil
}

func (k *kernel) KillLargest(_ context.Context, candidates runtime.Candidates) (err error) {
	k.change(func() {
		if len(k.processes) == 0 || k.processes[0] < candidates.LeastBytes {
			err = errors.New("none")
		} else {
			k.processes = k.processes[1:]
		}
	})
	return err
}

func (k *kernel) change(f func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	f()
}

func TestGuard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hog, idle := &kernel{processes: []int64{600 * mib, 100 * mib, mib}}, &kernel{processes: []int64{100 * mib, mib}}
		pools := func() ([]runtime.Pool, error) {
			a, _ := hog.MemoryBytes()
			b, _ := idle.MemoryBytes()
			return []runtime.Pool{{Bytes: 1024 * mib, FreeBytes: 1024*mib - a - b}}, nil
		}
		g := NewGuard(pools)
		killed := make(chan types.UID, 10)
		go g.Run(t.Context(), func() []Sandbox {
			return []Sandbox{{idle, "idle", 0, func() { killed <- "idle" }}, {hog, "hog", 0, func() { killed <- "hog" }}}
		})
		expect := func(when string, short bool, want ...types.UID) {
			t.Helper()
			time.Sleep(2 * maxInterval)
			var got []types.UID
			for len(killed) > 0 {
				got = append(got, <-killed)
			}
			if err := g.Check(t.Context()); !slices.Equal(got, want) || (err != nil) != short {
				t.Errorf("%s: killed %q, want %q, and Check gives %v", when, got, want, err)
			}
		}

		expect("with a hog", false, "hog")
		idle.change(func() {
			if idle.stalls == 0 {
				t.Error("the other sandbox was not stalled meanwhile")
			}
		})
		hog.change(func() { hog.files = 800 * mib })
		expect("with files that no kill frees", true, "hog", "idle")
		hog.change(func() { hog.files += 20 * mib })
		expect("with files that still grow", true, "hog")
		hog.change(func() { hog.files = 0 })
		expect("once they are removed", false)
	})
}

func TestRestoresAtOnceShareTheRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var used, admitted atomic.Int64
		g := NewGuard(func() ([]runtime.Pool, error) {
			return []runtime.Pool{{Bytes: 1024 * mib, FreeBytes: 1024*mib - used.Load()}}, nil
		})
		var restores sync.WaitGroup
		for i := range 8 {
			restores.Go(func() {
				time.Sleep(time.Duration(i) * time.Millisecond)
				release, err := g.Reserve(t.Context(), 250*mib)
				if err != nil {
					return
				}
				defer release()
				admitted.Add(1)
				used.Add(200 * mib)
				g.room(t.Context())
				time.Sleep(time.Second)
				used.Add(50 * mib)
			})
		}
		restores.Wait()
		if got := admitted.Load(); got != 3 {
			t.Errorf("%d restores of 250 MiB were admitted into 768 MiB, want 3", got)
		}
	})
}
