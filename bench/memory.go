package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
)

const bareName = "bare runsc"

func key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: name}
}

// memorySuite times the verbs on a Python server with a heap, from the call until the server answers.
func memorySuite(ctx context.Context, b *bench) (err error) {
	runsc, err := newBare(ctx, b)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, runsc.close()) }()
	m := &memory{ctx: ctx, bench: b, verbs: paddock.New(b.Client), bare: runsc, heapMiB: 64, source: source}
	idle := []string{"sleep", "infinity"}
	return errors.Join(
		b.compare("Create, until a command can run", b.rounds, m.create(idle, false), bareName, m.bareCreate(idle, false)),
		b.compare("Create, until it answers", b.rounds, m.create(serverCommand(m.heapMiB), true), bareName, m.bareCreate(serverCommand(m.heapMiB), true)),
		m.withSources(func() error {
			return errors.Join(
				b.compare("Snapshot, durable", b.rounds, m.snapshot, bareName, m.bareSnapshot),
				b.compare("Pause", b.rounds, m.pause, "", nil),
				b.compare("Resume", b.rounds, m.resume, bareName, m.bareFork(1, false)),
				b.compare("Fork 1", b.rounds, m.fork(1), bareName, m.bareFork(1, true)),
				b.compare("Fork 20", b.rounds/4, m.fork(20), bareName, m.bareFork(20, true)),
			)
		}),
	)
}

type memory struct {
	ctx     context.Context
	bench   *bench
	verbs   *paddock.Client
	bare    *bare
	heapMiB int

	source     client.ObjectKey
	bareSource *bareSandbox
}

var source = key("source")

func (m *memory) withSources(measure func() error) (err error) {
	sb, err := m.verbs.Create(m.ctx, m.source, paddock.CreateOptions{Command: serverCommand(m.heapMiB)})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.verbs.Delete(m.ctx, m.source)) }()
	if m.bareSource, err = m.bare.prepare(serverCommand(m.heapMiB)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.bareSource.remove()) }()
	if err := m.bareSource.start(); err != nil {
		return err
	}
	if err := errors.Join(awaitAnswer(m.ctx, sb.Status.PodIPs[0], m.heapMiB), awaitAnswer(m.ctx, m.bareSource.address, m.heapMiB)); err != nil {
		return err
	}
	return measure()
}

func (m *memory) create(argv []string, answers bool) trial {
	return func() (time.Duration, error) {
		took, err := timed(func() error {
			sb, err := m.verbs.Create(m.ctx, key("new"), paddock.CreateOptions{Command: argv})
			if err != nil || !answers {
				return err
			}
			return awaitAnswer(m.ctx, sb.Status.PodIPs[0], m.heapMiB)
		})
		return took, errors.Join(err, m.verbs.Delete(m.ctx, key("new")))
	}
}

func (m *memory) bareCreate(argv []string, answers bool) trial {
	return func() (time.Duration, error) {
		s, err := m.bare.prepare(argv)
		if err != nil {
			return 0, err
		}
		time.Sleep(settle)
		took, err := timed(func() error {
			if err := s.start(); err != nil || !answers {
				return err
			}
			return awaitAnswer(m.ctx, s.address, m.heapMiB)
		})
		return took, errors.Join(err, s.remove())
	}
}

func (m *memory) snapshot() (time.Duration, error) {
	start := time.Now()
	result, err := m.verbs.Snapshot(m.ctx, m.source, paddock.SnapshotOptions{})
	if err != nil {
		return 0, err
	}
	return time.Since(start), m.bench.Client.Delete(m.ctx, &paddockv1.SandboxSnapshot{Namespace: m.source.Namespace, Name: result.Name})
}

func (m *memory) checkpointDir() string { return filepath.Join(m.bare.dir, "checkpoint") }

func (m *memory) bareSnapshot() (time.Duration, error) {
	took, err := timed(func() error { return m.bareSource.snapshot(m.checkpointDir()) })
	return took, errors.Join(err, os.RemoveAll(m.checkpointDir()))
}

func (m *memory) pause() (time.Duration, error) {
	took, err := timed(func() error { return m.verbs.Pause(m.ctx, m.source) })
	_, resumeErr := m.verbs.Resume(m.ctx, m.source)
	return took, errors.Join(err, resumeErr)
}

func (m *memory) resume() (time.Duration, error) {
	if err := m.verbs.Pause(m.ctx, m.source); err != nil {
		return 0, err
	}
	time.Sleep(settle)
	return timed(func() error {
		sb, err := m.verbs.Resume(m.ctx, m.source)
		if err != nil {
			return err
		}
		return ask(m.ctx, sb.Status.PodIPs[0], m.heapMiB)
	})
}

func (m *memory) fork(count int) trial {
	return func() (time.Duration, error) {
		start := time.Now()
		children, err := m.verbs.Fork(m.ctx, m.source, paddock.ForkOptions{Count: int32(count)})
		if err != nil {
			return 0, err
		}
		err = each(children, func(child agentsv1.ForkedSandbox) error { return ask(m.ctx, child.Address, m.heapMiB) })
		took := time.Since(start)
		return took, errors.Join(err, each(children, func(child agentsv1.ForkedSandbox) error {
			return m.verbs.Delete(m.ctx, key(child.SandboxID))
		}))
	}
}

// bareFork restores count copies at once. Without the snapshot's time, it is the baseline of a resume.
func (m *memory) bareFork(count int, withSnapshot bool) trial {
	return m.bareCopies(count, withSnapshot, serverCommand(m.heapMiB), func(host string) error { return ask(m.ctx, host, m.heapMiB) })
}

func (m *memory) bareCopies(count int, withSnapshot bool, argv []string, ask func(host string) error) trial {
	return func() (took time.Duration, err error) {
		var copies []*bareSandbox
		defer func() { err = errors.Join(err, each(copies, (*bareSandbox).remove), os.RemoveAll(m.checkpointDir())) }()
		for range count {
			s, err := m.bare.prepare(argv)
			if err != nil {
				return 0, err
			}
			copies = append(copies, s)
		}
		time.Sleep(settle)
		start := time.Now()
		if err := m.bareSource.snapshot(m.checkpointDir()); err != nil {
			return 0, err
		}
		if !withSnapshot {
			time.Sleep(settle)
			start = time.Now()
		}
		err = each(copies, func(s *bareSandbox) error {
			if err := s.restore(m.checkpointDir()); err != nil {
				return err
			}
			return ask(s.address)
		})
		return time.Since(start), err
	}
}

// each does something to every item at once.
func each[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}
