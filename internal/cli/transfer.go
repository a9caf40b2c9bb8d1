package cli

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/tools/remotecommand"

	"paddock.dev/paddock/internal/archive"
)

// agentPath is where every container on a Paddock node has the agent, so that no image needs tar.
const agentPath = "/.paddock/agent"

// maxAgentMessage bounds how much of a sandbox's standard error is kept for an error message.
const maxAgentMessage = 4096

func (c *cluster) upload(ctx context.Context, t target, from, to string) error {
	if _, err := os.Lstat(from); err != nil {
		return fmt.Errorf("cannot copy %s: %w", from, errors.Unwrap(err))
	}
	return pipe(
		func(w io.Writer) error { return archive.Pack(w, from) },
		func(r io.Reader) error { return c.runAgent(ctx, t, "unpack", to, r, io.Discard) },
	)
}

func (c *cluster) download(ctx context.Context, t target, from, to string) error {
	name := path.Base(path.Clean(from))
	if name == "." || name == ".." || name == "/" {
		return fmt.Errorf("cannot copy %q from a sandbox: give a path that ends in a name", from)
	}
	return pipe(
		func(w io.Writer) error { return c.runAgent(ctx, t, "pack", from, nil, w) },
		func(r io.Reader) error { return unpackOnly(r, name, to) },
	)
}

// unpackOnly unpacks an archive that holds the name asked for. A sandbox that could choose the name
// could replace any file in the destination.
func unpackOnly(r io.Reader, name, dest string) error {
	var head bytes.Buffer
	first, err := tar.NewReader(io.TeeReader(r, &head)).Next()
	if err != nil {
		return fmt.Errorf("reading the sandbox's archive: %w", err)
	}
	if path.Clean(first.Name) != name {
		return fmt.Errorf("asked the sandbox for %q, but it sent %q", name, first.Name)
	}
	if err := archive.Unpack(io.MultiReader(&head, r), dest); err != nil {
		return err
	}
	// The exit code, which says whether the archive was whole, comes after its last byte.
	_, err = io.Copy(io.Discard, r)
	return err
}

// pipe streams from one function to another. If either fails, the other gets that error from the pipe.
func pipe(produce func(io.Writer) error, consume func(io.Reader) error) error {
	r, w := io.Pipe()
	var producer errgroup.Group
	producer.Go(func() error {
		err := produce(w)
		w.CloseWithError(err)
		return err
	})
	consumeErr := consume(r)
	r.CloseWithError(consumeErr)
	produceErr := producer.Wait()
	if produceErr != nil && errors.Is(consumeErr, produceErr) {
		return produceErr
	}
	return consumeErr
}

// runAgent runs one of the agent's archive commands on a path in a sandbox.
func (c *cluster) runAgent(ctx context.Context, t target, verb, file string, in io.Reader, out io.Writer) error {
	var stderr headBuffer
	err := c.exec(ctx, t, []string{agentPath, verb, file}, remotecommand.StreamOptions{Stdin: in, Stdout: out, Stderr: &stderr})
	if err == nil {
		return nil
	}
	if code, exited := errors.AsType[exitCode](err); exited {
		err = fmt.Errorf("in sandbox %q: %s (%s)", t.sandbox, strings.TrimSpace(string(stderr)), code.Error())
	}
	// An ordinary container runtime names the program that it did not find.
	if strings.Contains(err.Error(), agentPath) && !strings.Contains(file, agentPath) {
		return fmt.Errorf(`sandbox %q is not on a Paddock node: use "kubectl cp" for it`, t.sandbox)
	}
	return err
}

// headBuffer keeps the first maxAgentMessage bytes that are written to it.
type headBuffer []byte

func (h *headBuffer) Write(b []byte) (int, error) {
	*h = append(*h, b[:min(len(b), maxAgentMessage-len(*h))]...)
	return len(b), nil
}
