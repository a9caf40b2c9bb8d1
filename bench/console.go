package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"time"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddock "paddock.dev/paddock/client"
)

var consoleSandboxes = flag.Int("console-sandboxes", 5000, "sandboxes in the console suite")

// consoleSuite times the console in Chromium with many sandboxes, and with a tenth as many. They are
// suspended, which to the page is the same as paused and needs no snapshots.
func consoleSuite(ctx context.Context, b *bench) (err error) {
	browser, stop, err := b.startScript(ctx, "console/test/bench.ts")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stop()) }()
	add := func(int) error {
		sb := &agentsv1.Sandbox{Namespace: source.Namespace, GenerateName: "listed-"}
		sb.Spec.PodTemplate.Spec, sb.Spec.OperatingMode = paddock.ImagePod("", nil), agentsv1.SandboxOperatingModeSuspended
		return b.Client.Create(ctx, sb)
	}
	few, many := *consoleSandboxes/10, *consoleSandboxes
	trials := []string{"First rows", "Whole list", "Filter"}
	b.rows = make([]row, len(trials))
	for _, more := range []int{few, many - few} {
		if err := times(setUpParallelism, more, add); err != nil {
			return err
		}
		time.Sleep(rest)
		for i, name := range trials {
			taken, err := sample(min(b.rounds, 7), browser(name))
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			b.rows[i] = row{fmt.Sprintf("%s, with %d", name, many), fmt.Sprint("with ", few), taken, b.rows[i].paddock}
		}
	}
	return nil
}
