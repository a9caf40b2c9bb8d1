// Command bench times Paddock beside the least that the same work can cost, in one run.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"

	"paddock.dev/paddock/test/harness"
)

// suite is a group of measurements that share their set-up.
type suite struct {
	name string
	run  func(context.Context, *bench) error
}

var suites = []suite{
	{"memory", memorySuite},
	{"pools", poolSuite},
}

func main() {
	only := flag.String("only", "", "run the suites whose names match this expression")
	rounds := flag.Int("rounds", 21, "samples of each measurement")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *only, *rounds)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, only string, rounds int) (err error) {
	chosen, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	paddock, err := harness.New()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, paddock.Close(err != nil)) }()
	if err := paddock.Start(); err != nil {
		return err
	}
	for _, s := range suites {
		if !chosen.MatchString(s.name) {
			continue
		}
		b := &bench{Paddock: paddock, rounds: rounds}
		if err := s.run(ctx, b); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		fmt.Printf("\n## %s\n\n%s", s.name, b.table())
	}
	return nil
}
