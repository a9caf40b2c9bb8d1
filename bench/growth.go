package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/node/runtime"
	"paddock.dev/paddock/internal/node/runtime/gvisor"
)

const mebibyte = 1 << 20

// setUpParallelism is how many set-up steps run in parallel.
const setUpParallelism = 8

// densitySuite runs many idle sandboxes, and reads from their cgroups what they cost.
func densitySuite(ctx context.Context, b *bench) (err error) {
	const count, watched = 300, 10 * time.Second
	v, sandboxes := paddock.New(b.Client), make([]string, count)
	name := func(i int) client.ObjectKey { return key(fmt.Sprint("idle-", i)) }
	defer func() {
		err = errors.Join(err, times(setUpParallelism, count, func(i int) error { return client.IgnoreNotFound(v.Delete(ctx, name(i))) }))
	}()
	took, err := timed(func() error {
		return times(setUpParallelism, count, func(i int) error {
			sb, err := v.Create(ctx, name(i), paddock.CreateOptions{})
			if err == nil {
				sandboxes[i] = string(sb.Status.PodUID)
			}
			return err
		})
	})
	if err != nil {
		return err
	}
	total := func() (sum runtime.Usage, err error) {
		for _, sandbox := range sandboxes {
			usage, usageErr := gvisor.UsageOf(sandbox)
			sum.CPU, sum.MemoryBytes, err = sum.CPU+usage.CPU, sum.MemoryBytes+usage.MemoryBytes, errors.Join(err, usageErr)
		}
		return sum, err
	}
	time.Sleep(rest)
	before, beforeErr := total()
	time.Sleep(watched)
	after, afterErr := total()
	b.note("Starting %d sandboxes took %.1f s.", count, took.Seconds())
	b.note("Idle, each takes %.1f MiB and %.3f%% of a CPU.",
		float64(after.MemoryBytes)/count/mebibyte, 100*(after.CPU-before.CPU).Seconds()/watched.Seconds()/count)
	return errors.Join(beforeErr, afterErr, b.compare("Create, with 300 running", b.rounds, (&memory{ctx: ctx, verbs: v}).create(nil, false), "", nil))
}

// heapSuite checks that a large heap costs its own size, and does not hold up the first answer.
func heapSuite(ctx context.Context, b *bench) (err error) {
	runsc, err := newBare(ctx, b)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, runsc.close()) }()
	m := &memory{ctx: ctx, bench: b, verbs: paddock.New(b.Client), bare: runsc, heapMiB: 1024, source: source}
	rounds := max(b.rounds/7, 1)
	return m.withSources(func() error {
		if err := errors.Join(
			b.compare("Snapshot of 1 GiB, durable", rounds, m.snapshot, bareName, m.bareSnapshot),
			b.compare("Resume of 1 GiB, until it answers", rounds, m.resume, bareName, m.bareFork(1, false)),
			m.verbs.Pause(ctx, source),
		); err != nil {
			return err
		}
		var paused agentsv1.Sandbox
		var snapshot paddockv1.SandboxSnapshot
		err := errors.Join(b.Client.Get(ctx, source, &paused), b.Client.Get(ctx, key(paddockv1.PendingSnapshot(&paused)), &snapshot))
		b.note("A heap of %d MiB makes a snapshot of %d MiB.", m.heapMiB, snapshot.Status.SizeBytes/mebibyte)
		return err
	})
}

// pausedSuite times the same calls beside few paused sandboxes and beside many. Each has a snapshot
// of its own, taken of one paused sandbox, so they share files on disk and nothing else.
func pausedSuite(ctx context.Context, b *bench) (err error) {
	const few, many = 10, 5000
	m := &memory{ctx: ctx, bench: b, verbs: paddock.New(b.Client), heapMiB: 64, source: source}
	seed := key("seed")
	sb, err := m.verbs.Create(ctx, source, paddock.CreateOptions{Command: serverCommand(m.heapMiB)})
	if err != nil {
		return err
	}
	original, err := m.verbs.Create(ctx, seed, paddock.CreateOptions{})
	if err = errors.Join(err, awaitAnswer(ctx, sb.Status.PodIPs[0], m.heapMiB), m.verbs.Pause(ctx, seed)); err != nil {
		return err
	}
	addPaused := func(int) error {
		snapshot, err := m.verbs.Snapshot(ctx, seed, paddock.SnapshotOptions{})
		if err != nil {
			return err
		}
		paused := &agentsv1.Sandbox{Namespace: seed.Namespace, GenerateName: "paused-", Spec: *original.Spec.DeepCopy()}
		paused.Spec.OperatingMode = agentsv1.SandboxOperatingModeSuspended
		paddockv1.SetPendingSnapshot(paused, snapshot.Name)
		return b.Client.Create(ctx, paused)
	}
	list := func() (time.Duration, error) {
		return timed(func() error {
			return b.Client.List(ctx, &agentsv1.SandboxList{}, client.InNamespace(seed.Namespace), client.Limit(few))
		})
	}
	trials := []trial{m.create(nil, false), m.resume, list}
	rows := []row{{name: "Create, with 5,000 paused"}, {name: "Resume, with 5,000 paused"}, {name: "List a page, with 5,000 paused"}}
	for _, more := range []int{few, many - few} {
		if err := times(setUpParallelism, more, addPaused); err != nil {
			return err
		}
		time.Sleep(rest)
		for i, t := range trials {
			taken, err := sample(b.rounds, t)
			if err != nil {
				return err
			}
			rows[i].against, rows[i].baseline, rows[i].paddock = "with 10", rows[i].paddock, taken
		}
	}
	b.rows = append(b.rows, rows...)
	return nil
}

// times calls a function n times, with a limit on concurrency.
func times(atOnce, n int, do func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}
