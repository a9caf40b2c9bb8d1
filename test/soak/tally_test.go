package soak

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"paddock.dev/paddock/test/soak/model"
)

// unserved is the outcome of a request that was begun during a fault and got no answer. It may never
// have reached a live system, so it does not count as an operation.
const unserved model.Outcome = "unserved"

// verbs are the operations that make up at least half of a run. A restore is a create from a snapshot.
var verbs = []string{"create", "restore", "pause", "resume", "fork", "snapshot", "move", "delete"}

// tally counts operations and faults, and knows what is under way.
type tally struct {
	mu       sync.Mutex
	outcomes map[string]map[model.Outcome]int
	// counted is the number of operations, of which verbs are that many.
	counted, verbs int
	// took is how long the latest acknowledged operations of each kind took.
	took map[string][]time.Duration
	// failures is when those since then ended.
	failures map[string][]time.Time
	underWay map[*request]bool
	faults   map[string]int
	faulty   bool
	// limit is the count at which clients wait for a fault to be over.
	limit   int
	changed chan struct{} // closed and replaced at each update
}

type request struct {
	kind  string
	began time.Time
}

func newTally() *tally {
	return &tally{
		outcomes: map[string]map[model.Outcome]int{}, took: map[string][]time.Duration{},
		failures: map[string][]time.Time{}, underWay: map[*request]bool{}, faults: map[string]int{}, changed: make(chan struct{}),
	}
}

func (t *tally) update(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
	close(t.changed)
	t.changed = make(chan struct{})
}

func (t *tally) begin(kind string) (end func(model.Outcome)) {
	r, duringFault := &request{kind, time.Now()}, false
	t.update(func() { t.underWay[r], duringFault = true, t.faulty })
	return func(outcome model.Outcome) {
		t.update(func() {
			delete(t.underWay, r)
			if outcome == model.Lost && duringFault {
				outcome = unserved
			} else {
				t.counted++
				if slices.Contains(verbs, kind) {
					t.verbs++
				}
			}
			if t.outcomes[kind] == nil {
				t.outcomes[kind] = map[model.Outcome]int{}
			}
			t.failures[kind] = append(t.failures[kind], time.Now())
			if t.outcomes[kind][outcome]++; outcome == model.Acknowledged {
				const kept = 15
				t.failures[kind] = nil
				t.took[kind] = append(t.took[kind][max(0, len(t.took[kind])-kept):], time.Since(r.began))
			}
		})
	}
}

func (t *tally) operations() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counted
}

// verbsLead is by how many the verbs outnumber all other operations. Each client may have one of
// those in flight, so another keeps the verbs' majority only if the lead is at least the number of clients.
func (t *tally) verbsLead() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return 2*t.verbs - t.counted
}

// usual is the median time that an operation has lately taken.
func (t *tally) usual(kind string) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.took[kind]) == 0 {
		return 100 * time.Millisecond
	}
	return slices.Sorted(slices.Values(t.took[kind]))[len(t.took[kind])/2]
}

// untried reports whether no such operation has been acknowledged yet.
func (t *tally) untried(c choice) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.outcomes[c.kind][model.Acknowledged] == 0
}

// hopeless reports whether every such operation has failed, often and for long.
func (t *tally) hopeless(kind string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.failures[kind]) > 20 && time.Since(t.failures[kind][0]) > patience
}

// await returns once done, which is called with the lock held, is true.
func (t *tally) await(ctx context.Context, done func() bool) error {
	for {
		t.mu.Lock()
		ok, changed := done(), t.changed
		t.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-changed:
		}
	}
}

func (t *tally) awaitOperations(ctx context.Context, count int) error {
	return t.await(ctx, func() bool { return t.counted >= count })
}

// ration keeps the clients that a fault has spared from using up the operations of the next.
func (t *tally) ration(limit int) { t.update(func() { t.limit = limit }) }

func (t *tally) awaitTurn(ctx context.Context) error {
	return t.await(ctx, func() bool { return !t.faulty || t.counted < t.limit })
}

// awaitVerb returns when the next verb to begin is that far through its usual time, and takes a fault
// to begin then. It lists what is under way.
func (t *tally) awaitVerb(ctx context.Context, fault string, fraction float64) (kinds []string, err error) {
	for ; len(kinds) == 0; fraction /= 2 { // This one was too quick.
		var verb *request
		since := time.Now()
		err := t.await(ctx, func() bool {
			for r := range t.underWay {
				if !slices.Contains([]string{"read", "write", "hog"}, r.kind) && r.began.After(since) {
					verb = r
				}
			}
			return verb != nil
		})
		if err != nil {
			return nil, err
		}
		early, cancel := context.WithTimeout(ctx, time.Duration(fraction*float64(t.usual(verb.kind))))
		_ = t.await(early, func() bool { return !t.underWay[verb] }) // The time running out is what is hoped for.
		cancel()
		t.update(func() {
			if t.underWay[verb] {
				t.faults[fault]++
				t.faulty = true
				for r := range t.underWay {
					kinds = append(kinds, r.kind)
				}
			}
		})
	}
	return kinds, nil
}

func (t *tally) recovered() { t.update(func() { t.faulty = false }) }

func (t *tally) print(w io.Writer, took time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	fmt.Fprintf(w, "\nSeed %d: %d operations, of which %d were verbs, in %s\n\n", *seed, t.counted, t.verbs, took.Round(time.Second))
	fmt.Fprint(w, "| Operation | Acknowledged | Refused | Answer lost | Begun in an outage, not counted |\n|---|--:|--:|--:|--:|\n")
	row := func(name string, n map[model.Outcome]int) {
		fmt.Fprintf(w, "| %s | %d | %d | %d | %d |\n", name, n[model.Acknowledged], n[model.Refused], n[model.Lost], n[unserved])
	}
	total := map[model.Outcome]int{}
	for _, kind := range slices.Sorted(maps.Keys(t.outcomes)) {
		row(kind, t.outcomes[kind])
		for outcome, count := range t.outcomes[kind] {
			total[outcome] += count
		}
	}
	row("All", total)
	fmt.Fprint(w, "\n| Fault | Times |\n|---|--:|\n")
	for _, fault := range slices.Sorted(maps.Keys(t.faults)) {
		fmt.Fprintf(w, "| %s | %d |\n", fault, t.faults[fault])
	}
}
