package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	paddock "paddock.dev/paddock/client"
)

// checkpointSuite times the operations on the history of a sandbox that has been worked in, each after a change of 1 MiB.
func checkpointSuite(ctx context.Context, b *bench) (err error) {
	w, rounds := newWorked(ctx, b, 1), max(b.rounds/3, 1)
	if w.verbs, err = paddock.NewForConfig(b.Config); err != nil {
		return err
	}
	return w.withSource(func() error {
		err := w.firstSnapshot()
		first, checkpointErr := w.verbs.Checkpoint(ctx, w.source)
		if err = errors.Join(err, checkpointErr); err != nil {
			return err
		}
		checkpoint := func() (time.Duration, error) {
			return timed(func() error { _, err := w.verbs.Checkpoint(ctx, w.source); return err })
		}
		rollback := func() (time.Duration, error) {
			return timed(func() error {
				_, err := w.verbs.Rollback(ctx, w.source, paddock.RollbackOptions{To: first.Name})
				return err
			})
		}
		pauseAndResume := func() (time.Duration, error) {
			return timed(func() error {
				pauseErr := w.verbs.Pause(ctx, w.source)
				_, err := w.verbs.Resume(ctx, w.source)
				return errors.Join(pauseErr, err)
			})
		}
		cli := func(args ...string) trial { return w.afterChange(b.program(ctx, "paddock", args...)) }
		name := w.source.Name
		return errors.Join(
			b.compare("Checkpoint, durable", rounds, w.afterChange(checkpoint), "snapshot", w.afterChange(w.snapshot)),
			b.compare("paddock history", rounds, cli("history", name), "paddock ls", cli("ls", name)),
			b.compare("paddock diff", rounds, cli("diff", name+"@"+first.Name), "paddock checkpoint", cli("checkpoint", name)),
			b.compare("Rollback", rounds, w.afterChange(rollback), "pause and resume", w.afterChange(pauseAndResume)),
		)
	})
}

// checkpointCostSuite shows what periodic checkpoints cost a build that lasts through several of them.
func checkpointCostSuite(ctx context.Context, b *bench) error {
	dir, err := os.MkdirTemp("", "paddock-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	toolchain := filepath.Join(dir, "go")
	if err := errors.Join(b.createWorkSandbox(ctx, "on", toolchain), b.createWorkSandbox(ctx, "off", toolchain, "--checkpoint-interval=off")); err != nil {
		return err
	}
	builds := "for i in 1 2 3 4 5 6 7 8; do (" + workloads[3][1] + "); done"
	return b.compare("Building gofmt eight times", max(b.rounds/7, 1), b.inside(ctx, "on", builds), "checkpoints off", b.inside(ctx, "off", builds))
}
