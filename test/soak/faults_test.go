package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"paddock.dev/paddock/test/harness"
)

const (
	killServer    = "SIGKILL of the server"
	killNode      = "SIGKILL of a node's daemon"
	killAPIServer = "SIGKILL of the API server"
	killEtcd      = "SIGKILL of etcd"
	shortCut      = "A node cut off for up to 3 s"
	// longCut outlasts the 45 s after which client-go gives up on a silent connection.
	longCut = "A node cut off for 50 s"
)

// schedule returns the faults of a run, in order. Most kills go to those that restart cheaply.
func schedule(random *rand.Rand, kills int) (faults []string) {
	round := []string{killServer, killNode, killEtcd, killAPIServer, killServer, killNode, killServer, killNode}
	for i := range kills {
		faults = append(faults, round[i%len(round)])
		if i%len(round) == 0 {
			faults = append(faults, shortCut)
		}
		if i%200 == 99 {
			faults = append(faults, longCut)
		}
	}
	random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	return faults
}

// inject spreads the faults over the operations. It spares the last ones, so that a process has the
// time to show a leak.
func (r *run) inject(ctx context.Context, random *rand.Rand) error {
	faults := schedule(random, *kills)
	gap := *operations * 9 / 10 / max(len(faults), 1)
	for i, fault := range faults {
		node, chance := r.nodes[random.IntN(len(r.nodes))], random.Float64()
		if err := r.tally.awaitOperations(ctx, (i+1)*gap); err != nil {
			return err
		}
		r.tally.ration((i + 2) * gap)
		if err := r.strike(ctx, fault, node, chance); err != nil {
			return fmt.Errorf("%s: %w", fault, err)
		}
		r.tally.recovered()
		r.records.note("", "--- it is back")
	}
	defer r.enough.Store(true)
	return r.tally.awaitOperations(ctx, max(*operations, r.tally.operations()+*operations/20))
}

// strike brings about a fault in the middle of a verb, and returns when its victim serves again.
func (r *run) strike(ctx context.Context, fault string, node *harness.Node, chance float64) error {
	command, supervised := map[string]string{killServer: "paddock server", killEtcd: "libexec/etcd", killAPIServer: "libexec/kube-apiserver"}[fault]
	victim, pid := node.Name, node.PID()
	if supervised {
		if victim, pid = command, r.paddock.Component(command); pid == 0 {
			return fmt.Errorf("%s is not running", command)
		}
	}
	under, err := r.tally.awaitVerb(ctx, fault, chance)
	if err != nil {
		return err
	}
	r.records.note("", "--- %s: %s", fault, victim)
	fmt.Printf("%s %s, after %d operations and during %v\n", clock(), fault, r.tally.operations(), slices.Sorted(slices.Values(under)))

	switch fault {
	case shortCut:
		return cut(ctx, node, time.Duration(chance*float64(3*time.Second)))
	case longCut:
		return cut(ctx, node, 50*time.Second)
	case killNode:
		node.Kill()
		return node.Start()
	}
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		return err
	}
	return eventually(ctx, poll, func(ctx context.Context) error {
		if now := r.paddock.Component(command); now == 0 || now == pid {
			return fmt.Errorf("%s has not been restarted", command)
		}
		// This goes through the server to the API server, which asks etcd.
		return r.server.rest.Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
	})
}

func cut(ctx context.Context, node *harness.Node, d time.Duration) error {
	if err := node.Connect(false); err != nil {
		return err
	}
	sleep(ctx, d)
	return node.Connect(true)
}
