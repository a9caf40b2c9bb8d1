// Package soak has clients work at random on a real Paddock while its processes are killed, and
// holds what they see to a model of what was acknowledged. See docs/reliability.md.
package soak

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"paddock.dev/paddock/test/harness"
)

var (
	seed       = flag.Uint64("seed", 1, "decides what each client does, and the order of the faults")
	operations = flag.Int("operations", 50, "the least number of operations")
	kills      = flag.Int("kills", 4, "the number of processes to kill")
)

const (
	clients = 4
	// patience is how long anything may take, through any faults, before it counts as stuck.
	patience = 4 * time.Minute
)

// run is what the clients, the faults and the checks share.
type run struct {
	paddock *harness.Paddock
	nodes   []*harness.Node
	server  *serverClient
	host    *host
	tally   *tally
	records *records
	// enough is set once the faults are over and the operations done.
	enough atomic.Bool
}

func TestSoak(t *testing.T) {
	r := &run{paddock: harness.NewForTest(t), tally: newTally(), records: newRecords()}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("seed %d: %v", *seed, r.explain(err))
		}
	}
	var err error
	check(r.paddock.Start())
	r.nodes, err = r.paddock.AddNodes(2)
	check(err)
	r.server, err = newServerClient(r.paddock)
	check(err)
	check(r.server.clear(t.Context()))
	r.host = newHost(r.paddock, r.nodes)

	before, err := r.census(t.Context())
	check(err)
	check(r.server.createPool(t.Context()))
	check(eventually(t.Context(), time.Second, func(ctx context.Context) error {
		filled, err := r.census(ctx)
		return errors.Join(err, filled.checkSight(before))
	}))

	began := time.Now()
	defer func() { r.tally.print(os.Stdout, time.Since(began)) }()
	check(r.load(t.Context()))
	if r.tally.verbsLead() < 0 {
		t.Error("fewer than half of the operations were verbs")
	}
	check(r.server.deletePool(t.Context()))

	http.DefaultClient.CloseIdleConnections() // Each would count as a descriptor of the server's.
	var after census
	err = eventually(t.Context(), time.Second, func(ctx context.Context) (err error) {
		if after, err = r.census(ctx); err != nil {
			return err
		}
		return errors.Join(after.excess(before), r.audit(ctx))
	})
	after.print(os.Stdout, before)
	check(err)
}

// load returns when the clients have done their work and deleted what they made.
func (r *run) load(ctx context.Context) error {
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	all, ctx := errgroup.WithContext(ctx)
	all.Go(func() error { return r.watch(watching) })
	all.Go(func() error { return r.inject(ctx, random(0)) })
	var working atomic.Int32
	working.Store(clients)
	for number := 1; number <= clients; number++ {
		all.Go(func() error {
			err := (&user{run: r, number: number, random: random(number)}).work(ctx)
			if working.Add(-1) == 0 {
				stopWatching()
			}
			return err
		})
	}
	return all.Wait()
}

func random(stream int) *rand.Rand { return rand.New(rand.NewPCG(*seed, uint64(stream))) }

// eventually repeats a check until it passes, finds a violation or has used up the patience.
func eventually(ctx context.Context, interval time.Duration, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var complaint error
	worry := time.After(patience / 8)
	for wait := interval / 16; ; wait = min(2*wait, interval) {
		err := check(ctx)
		if _, final := errors.AsType[*violation](err); err == nil || final {
			return err
		}
		if complaint == nil || ctx.Err() == nil {
			complaint = err
		}
		select {
		case <-worry:
			fmt.Printf("%s Still waiting: %.2000v\n", clock(), complaint)
		default:
		}
		if !sleep(ctx, wait) {
			return fmt.Errorf("stuck: %w", complaint)
		}
	}
}

// sleep returns false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
