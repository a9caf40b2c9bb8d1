package main

import (
	"context"
	_ "embed"
	"errors"
	"net"
	"net/http"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/node/runtime/gvisor"
)

//go:embed worked.py
var workedServer string

// worked measures a sandbox that has been worked in. At scale 1 it has a heap of 512 MiB, and 1 GiB
// in 16,384 files.
type worked struct {
	*memory
	scale int
	// address is the source's.
	address string
}

func newWorked(ctx context.Context, b *bench, scale int) *worked {
	return &worked{memory: &memory{ctx: ctx, bench: b, verbs: paddock.New(b.Client), source: source}, scale: scale}
}

// workedSuite times the operations on it after a change of 1 MiB.
func workedSuite(ctx context.Context, b *bench) (err error) {
	w, rounds := newWorked(ctx, b, 1), max(b.rounds/4, 1)
	if w.bare, err = newBare(ctx, b); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.bare.close()) }()
	if w.bareSource, err = w.bare.prepare(w.command()); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.bareSource.remove()) }()
	if err := errors.Join(w.bareSource.start(), w.awaitServer(w.bareSource.address)); err != nil {
		return err
	}
	return w.withSource(func() error {
		return errors.Join(
			w.firstSnapshot(),
			b.compare("Snapshot, durable", rounds, w.afterChange(w.snapshot), bareName, w.bareSnapshot),
			b.compare("Snapshot, longest wait of a caller", rounds, w.afterChange(w.longestWait(w.snapshot)), "", nil),
			b.compare("Pause", rounds, w.afterChange(w.pause), bareName+": snapshot", w.bareSnapshot),
			b.compare("Resume, until it answers", rounds, w.afterChange(w.resume), bareName, w.bareForks(1, false)),
			b.compare("Fork 8", rounds/2, w.afterChange(w.forks(8, nil)), bareName, w.bareForks(8, true)),
			w.noteSizes(),
		)
	})
}

// workedLargeSuite compares it with one that has ten times the bytes in as many files.
func workedLargeSuite(ctx context.Context, b *bench) error {
	rows := []row{{name: "Snapshot, 15 GiB"}, {name: "Pause, 15 GiB"}, {name: "Resume, 15 GiB"}, {name: "Fork 8, 15 GiB"}}
	for _, scale := range []int{1, 10} {
		w := newWorked(ctx, b, scale)
		err := w.withSource(func() error {
			err := w.firstSnapshot()
			for i, t := range []trial{w.snapshot, w.pause, w.resume, w.forks(8, nil)} {
				taken, sampleErr := sample(b.rounds/4, w.afterChange(t))
				rows[i].against, rows[i].baseline, rows[i].paddock, err = "1.5 GiB", rows[i].paddock, taken, errors.Join(err, sampleErr)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	b.rows = append(b.rows, rows...)
	return nil
}

// workedForksSuite times a reading of everything in a new fork against the same in its source before any
// capture, and then makes a hundred forks.
func workedForksSuite(ctx context.Context, b *bench) error {
	w := newWorked(ctx, b, 1)
	return w.withSource(func() error {
		read := func(host string) (time.Duration, error) { return timed(func() error { return w.get(host, "/read") }) }
		before, err := sample(b.rounds/4, func() (time.Duration, error) { return read(w.address) })
		if err = errors.Join(err, w.firstSnapshot()); err != nil {
			return err
		}
		after, err := sample(b.rounds/4, func() (took time.Duration, err error) {
			_, err = w.forks(1, func(child agentsv1.ForkedSandbox) (err error) {
				time.Sleep(settle)
				took, err = read(child.Address)
				return err
			})()
			return took, err
		})
		b.rows = append(b.rows, row{"Read the heap and every file, first run in a fork", "never captured", after, before})
		took, forkErr := w.forks(100, nil)()
		b.note("100 forks all answered after %.1f s.", took.Seconds())
		return errors.Join(err, forkErr)
	})
}

// workedHistorySuite times a resume after 1,000 snapshots, and at the end of a chain of 100 forks,
// against one after the first snapshot. Each step changes 1 MiB.
func workedHistorySuite(ctx context.Context, b *bench) error {
	w := newWorked(ctx, b, 1)
	return w.withSource(func() error {
		first, err := sample(b.rounds/4, w.afterChange(w.resume))
		for _, history := range []struct {
			name  string
			steps int
			step  trial
		}{{"after 1,000 snapshots", 1000, w.snapshot}, {"at the end of a chain of 100 forks", 100, w.goOnInAFork}} {
			for step := 0; step < history.steps && err == nil; step++ {
				if err = w.change(); err == nil {
					_, err = history.step()
				}
			}
			if err != nil {
				return err
			}
			var last samples
			last, err = sample(b.rounds/4, w.afterChange(w.resume))
			b.rows = append(b.rows, row{"Resume " + history.name, "after the first snapshot", last, first})
			time.Sleep(rest)
			err = errors.Join(err, w.noteLayers(history.name))
		}
		return err
	})
}

// goOnInAFork replaces the source with a fork of it.
func (w *worked) goOnInAFork() (time.Duration, error) {
	children, err := w.verbs.Fork(w.ctx, w.source, paddock.ForkOptions{Count: 1})
	if err != nil {
		return 0, err
	}
	parent := w.source
	w.source = key(children[0].SandboxID)
	return 0, w.verbs.Delete(w.ctx, parent)
}

func (w *worked) noteLayers(when string) error {
	paths, err := filepath.Glob(filepath.Join(w.bench.DataDir, "node", "layers", "*", "*"))
	var total int64
	for _, path := range paths {
		var stat syscall.Stat_t
		err = errors.Join(err, syscall.Stat(path, &stat))
		total += stat.Blocks * 512
	}
	w.bench.note("The node has %d MiB in %d layers %s.", total/mebibyte, len(paths), when)
	return err
}

// workedMoveSuite times its downtime in a move to a node that has none of it.
func workedMoveSuite(ctx context.Context, b *bench) error {
	nodes, err := b.AddNodes(2)
	if err != nil {
		return err
	}
	w := newWorked(ctx, b, 1)
	sb, err := w.create()
	if err != nil {
		return err
	}
	move := (&mover{ctx: ctx, bench: b, verbs: w.verbs, nodes: nodes, on: sb.Status.NodeName}).move(true)
	return b.compare("Move, downtime", b.rounds/4, func() (time.Duration, error) {
		time.Sleep(rest) // The node that it has left removes the layers.
		return move()
	}, "", nil)
}

func (w *worked) command() []string {
	return []string{"python3", "-c", workedServer, strconv.Itoa(512 * w.scale), strconv.Itoa(64 * w.scale)}
}

func (w *worked) create() (*agentsv1.Sandbox, error) {
	size := *resource.NewQuantity(int64(w.scale)*2<<30, resource.BinarySI)
	return w.verbs.Create(w.ctx, w.source, paddock.CreateOptions{
		Command:   w.command(),
		Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceMemory: size, corev1.ResourceEphemeralStorage: size}},
	})
}

func (w *worked) withSource(measure func() error) (err error) {
	sb, err := w.create()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.verbs.Delete(w.ctx, w.source)) }()
	w.address = sb.Status.PodIPs[0]
	if err := w.awaitServer(w.address); err != nil {
		return err
	}
	return measure()
}

func (w *worked) get(host, path string) error {
	once := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	return w.getWith(once, host, path)
}

func (w *worked) getWith(client *http.Client, host, path string) error {
	req, err := http.NewRequestWithContext(w.ctx, http.MethodGet, "http://"+net.JoinHostPort(host, "8000")+path, nil)
	if err != nil {
		return err
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

// awaitServer also lets the disk catch up with the files, so that no sample pays for them.
func (w *worked) awaitServer(host string) error {
	defer syscall.Sync()
	for {
		if err := w.get(host, "/probe"); !errors.Is(err, syscall.ECONNREFUSED) {
			return err
		}
		time.Sleep(settle)
	}
}

func (w *worked) change() error {
	sb, err := w.verbs.Get(w.ctx, w.source)
	if err != nil {
		return err
	}
	w.address = sb.Status.PodIPs[0]
	return w.get(w.address, "/change")
}

func (w *worked) afterChange(t trial) trial {
	return func() (time.Duration, error) {
		if err := w.change(); err != nil {
			return 0, err
		}
		syscall.Sync() // What the baseline has written or deleted would hold up this one's sync.
		return t()
	}
}

// longestWait measures how long the source leaves a caller waiting during t. It keeps one connection,
// since each closed one stays in the sandbox's kernel for a minute, and would be in every snapshot meanwhile.
func (w *worked) longestWait(t trial) trial {
	return func() (longest time.Duration, _ error) {
		client := &http.Client{Transport: &http.Transport{}}
		defer client.CloseIdleConnections()
		done := make(chan error, 1)
		go func() { _, err := t(); done <- err }()
		for len(done) == 0 {
			took, err := timed(func() error { return w.getWith(client, w.address, "/probe") })
			if longest = max(longest, took); err != nil {
				return 0, errors.Join(err, <-done)
			}
			time.Sleep(probeInterval)
		}
		return longest, <-done
	}
}

func (w *worked) firstSnapshot() error {
	var took time.Duration
	wait, err := w.longestWait(func() (_ time.Duration, err error) {
		took, err = w.snapshot()
		time.Sleep(rest) // It stops once more, to give up its own copy.
		return 0, err
	})()
	w.bench.note("The first snapshot of %.1f GiB took %.1f s, and its longest wait was %d ms.", 1.5*float64(w.scale), took.Seconds(), wait.Milliseconds())
	return err
}

func (w *worked) resume() (time.Duration, error) {
	if err := w.verbs.Pause(w.ctx, w.source); err != nil {
		return 0, err
	}
	time.Sleep(settle)
	return timed(func() error {
		sb, err := w.verbs.Resume(w.ctx, w.source)
		if err != nil {
			return err
		}
		return w.get(sb.Status.PodIPs[0], "/probe")
	})
}

// forks times a fork until every child answers. It then passes each to use, unless that is nil.
func (w *worked) forks(count int, use func(agentsv1.ForkedSandbox) error) trial {
	return func() (time.Duration, error) {
		start := time.Now()
		children, err := w.verbs.Fork(w.ctx, w.source, paddock.ForkOptions{Count: int32(count)})
		err = errors.Join(err, each(children, func(child agentsv1.ForkedSandbox) error { return w.get(child.Address, "/probe") }))
		took := time.Since(start)
		if use != nil {
			err = errors.Join(err, each(children, use))
		}
		return took, errors.Join(err, each(children, func(child agentsv1.ForkedSandbox) error { return w.verbs.Delete(w.ctx, key(child.SandboxID)) }))
	}
}

func (w *worked) bareForks(count int, withSnapshot bool) trial {
	return w.bareCopies(count, withSnapshot, w.command(), func(host string) error { return w.get(host, "/probe") })
}

// noteSizes reports the disk that one more snapshot takes, and what a fork takes once it has read everything.
func (w *worked) noteSizes() error {
	layers, added := paddockv1.LayerCounts{}, int64(0)
	for range 2 {
		_, err := w.afterChange(func() (time.Duration, error) {
			snap, err := w.verbs.Snapshot(w.ctx, w.source, paddock.SnapshotOptions{})
			if err == nil {
				added = layers.Add(snap)
			}
			return 0, err
		})()
		if err != nil {
			return err
		}
	}
	w.bench.note("A snapshot after that change takes %.1f MiB of disk.", float64(added)/mebibyte)
	_, err := w.forks(1, func(child agentsv1.ForkedSandbox) error {
		sb, err := w.verbs.Get(w.ctx, key(child.SandboxID))
		if err = errors.Join(err, w.get(child.Address, "/read")); err != nil {
			return err
		}
		time.Sleep(rest)
		memory, disk, err := gvisor.CostOf(string(sb.Status.PodUID))
		w.bench.note("A fork that has read its heap and all its files takes %.0f MiB of memory and %.1f MiB of disk.", float64(memory)/mebibyte, float64(disk)/mebibyte)
		return err
	})()
	return err
}
