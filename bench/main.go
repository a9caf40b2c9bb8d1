// Command bench times Paddock and a baseline for the same work, in one run.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"time"

	"paddock.dev/paddock/test/harness"
)

// suite is a group of measurements that share their set-up.
type suite struct {
	name string
	run  func(context.Context, *bench) error
}

var suites = []suite{
	{"memory", memorySuite},
	{"worked", workedSuite},
	{"worked-large", workedLargeSuite},
	{"worked-forks", workedForksSuite},
	{"worked-move", workedMoveSuite},
	{"worked-history", workedHistorySuite},
	{"checkpoint", checkpointSuite},
	{"checkpoint-cost", checkpointCostSuite},
	{"programs", programsSuite},
	{"kubernetes", kubernetesSuite},
	{"heap", heapSuite},
	{"density", densitySuite},
	{"paused", pausedSuite},
	{"work", workSuite},
	{"patches", patchesSuite},
	{"e2b", e2bSuite},
	{"mcp", mcpSuite},
	{"move", moveSuite},
	{"scale", scaleSuite},
	{"compose", composeSuite},
	{"gateway", gatewaySuite},
	{"maintenance", maintenanceSuite},
	{"console", consoleSuite},
}

// charted are the suites that the chart shows.
var charted = []string{"kubernetes", "memory"}

func main() {
	only := flag.String("only", "", "run the suites whose names match this expression")
	rounds := flag.Int("rounds", 21, "samples of each quick measurement; slow ones take fewer")
	chartFile := flag.String("chart", "", "draw the main results in this SVG file")
	asPeer := flag.Bool("peer", false, "measure only the peer, and print its samples")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	var err error
	if *asPeer {
		err = servePeer(ctx, *rounds)
	} else {
		err = run(ctx, *only, *rounds, *chartFile)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, only string, rounds int, chartFile string) error {
	chosen, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	var drawn []row
	for _, s := range suites {
		if !chosen.MatchString(s.name) {
			continue
		}
		b := &bench{rounds: rounds}
		if err := b.run(ctx, s); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		fmt.Printf("\n## %s\n\n%s", s.name, b.report())
		if slices.Contains(charted, s.name) {
			drawn = append(drawn, slices.DeleteFunc(b.rows, func(r row) bool { return r.against == "" })...)
		}
	}
	if chartFile == "" || len(drawn) == 0 {
		return nil
	}
	return os.WriteFile(chartFile, []byte(chart(drawn)), 0o644)
}

// run gives a suite a Paddock of its own, so that no suite pays for what another has left.
func (b *bench) run(ctx context.Context, s suite) (err error) {
	if b.Paddock, err = harness.New(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.Close(err != nil)) }()
	if err := b.Start(); err != nil {
		return err
	}
	time.Sleep(rest)
	if err := b.resizeBasePool(ctx, 0); err != nil {
		return err
	}
	return s.run(ctx, b)
}
