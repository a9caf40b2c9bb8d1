package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/node/runtime/gvisor"
	"paddock.dev/paddock/test/harness"
)

// httpHeapServer is heapServer for the router, which speaks HTTP.
const httpHeapServer = `
import os, socket, sys, threading
heap = os.urandom(1 << 20) * int(sys.argv[1])
def serve(client):
    with client:
        while client.recv(65536):
            client.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
server = socket.create_server(("", 8000))
while True:
    threading.Thread(target=serve, args=server.accept()[:1]).start()
`

// probeInterval is the most by which downtime is overestimated.
const probeInterval = 3 * time.Millisecond

// moveSuite times a sandbox's downtime, for a caller at the server, while it moves
// between two nodes on this machine.
func moveSuite(ctx context.Context, b *bench) (err error) {
	nodes, err := b.AddNodes(2)
	if err != nil {
		return err
	}
	runsc, err := newBare(ctx, b)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, runsc.close()) }()
	m := &mover{ctx: ctx, bench: b, verbs: paddock.New(b.Client), bare: runsc, heapMiB: 64, nodes: nodes}
	sb, err := m.verbs.Create(ctx, source, paddock.CreateOptions{Command: []string{"python3", "-c", httpHeapServer, strconv.Itoa(m.heapMiB)}})
	if err != nil {
		return err
	}
	m.on = sb.Status.NodeName
	if m.bareSource, err = runsc.prepare(serverCommand(m.heapMiB)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.bareSource.remove()) }()
	if err := m.bareSource.start(); err != nil {
		return err
	}
	if err := awaitAnswer(ctx, m.bareSource.address, m.heapMiB); err != nil {
		return err
	}
	const against = bareName + ": snapshot, TCP copy, restore"
	return errors.Join(
		b.compare("Move to a named node, downtime", b.rounds, m.move(true), against, m.bareMove),
		b.compare("Move to any node, downtime", b.rounds, m.move(false), against, m.bareMove),
	)
}

type mover struct {
	ctx        context.Context
	bench      *bench
	verbs      *paddock.Client
	bare       *bare
	bareSource *bareSandbox
	heapMiB    int
	nodes      []*harness.Node
	on         string
}

func (m *mover) move(named bool) trial {
	return func() (downtime time.Duration, err error) {
		var opts paddock.MoveOptions
		for _, node := range m.nodes {
			if named && node.Name != m.on {
				opts.To = node.Name
			}
		}
		if err := m.awaitAnswer(); err != nil {
			return 0, err
		}
		last, moved := time.Now(), make(chan error, 1)
		go func() {
			sb, err := m.verbs.Move(m.ctx, source, opts)
			if err == nil {
				m.on = sb.Status.NodeName
			}
			moved <- err
		}()
		for over := false; !over; last = time.Now() {
			over = len(moved) > 0
			time.Sleep(probeInterval)
			if err := m.awaitAnswer(); err != nil {
				return 0, err
			}
			downtime = max(downtime, time.Since(last))
		}
		return downtime, <-moved
	}
}

// awaitAnswer retries, because a call fails if the sandbox is frozen during it.
func (m *mover) awaitAnswer() error {
	ctx, cancel := context.WithTimeout(m.ctx, time.Minute)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+m.bench.Listen+"/probe", nil)
	if err != nil {
		return err
	}
	req.Header = http.Header{"Authorization": {"Bearer " + m.bench.Config.BearerToken}, "X-Sandbox-Id": {source.Name}, "X-Sandbox-Port": {"8000"}}
	for {
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			return fmt.Errorf("calling the sandbox: %w", err)
		}
		if _ = resp.Body.Close(); resp.StatusCode == http.StatusNoContent {
			return nil
		}
		time.Sleep(probeInterval)
	}
}

// bareMove has no TLS and no checksums, and does not end the source.
func (m *mover) bareMove() (time.Duration, error) {
	here, there := filepath.Join(m.bare.dir, "here"), filepath.Join(m.bare.dir, "there")
	arrival, err := m.bare.prepare(serverCommand(m.heapMiB))
	if err = errors.Join(err, os.Mkdir(there, 0o700)); err != nil {
		return 0, err
	}
	time.Sleep(settle)
	took, err := timed(func() error {
		if err := m.bareSource.snapshot(here); err != nil {
			return err
		}
		if err := each(gvisor.CheckpointFiles, func(name string) error { return copyOverTCP(filepath.Join(here, name), filepath.Join(there, name)) }); err != nil {
			return err
		}
		if err := arrival.restore(there); err != nil {
			return err
		}
		return ask(m.ctx, arrival.address, m.heapMiB)
	})
	return took, errors.Join(err, arrival.remove(), os.RemoveAll(here), os.RemoveAll(there))
}

func copyOverTCP(from, to string) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	sender, dialErr := net.Dial("tcp", listener.Addr().String())
	if dialErr != nil {
		return dialErr
	}
	receiver, acceptErr := listener.Accept()
	original, openErr := os.Open(from)
	duplicate, createErr := os.Create(to)
	if err := errors.Join(acceptErr, openErr, createErr); err != nil {
		return err
	}
	var ends errgroup.Group
	ends.Go(func() error { return pour(sender, original) })
	ends.Go(func() error { return pour(duplicate, receiver) })
	return ends.Wait()
}

func pour(to io.WriteCloser, from io.ReadCloser) error {
	_, err := io.Copy(to, from)
	return errors.Join(err, to.Close(), from.Close())
}
