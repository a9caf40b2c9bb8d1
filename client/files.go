package client

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	"paddock.dev/paddock/internal/archive"
)

// Each file operation is a command, so it has a command's user, rights and directory, and works over
// any Transport.
const (
	// agentPath is where every container on a Paddock node has the agent's program.
	agentPath = "/.paddock/agent"

	// regularOnly refuses pipes and devices, which can block for ever or never end.
	regularOnly = `[ -d "$1" ] && exit 121; if [ -e "$1" ] && [ ! -f "$1" ]; then echo "it is not a regular file" >&2; exit 1; fi
`
	// readScript prints the size to standard error, and then up to $3 bytes from offset $2.
	readScript = regularOnly + `[ -e "$1" ] || exit 102
wc -c <"$1" >&2 && exec dd if="$1" iflag=skip_bytes,count_bytes skip="$2" ${3:+count=$3} bs=65536 status=none`
	// writeScript is for a container whose agent cannot write, or that has none. It does "write" or
	// "append", as $2 says, in the directory $4, once $3 bytes have arrived in a file with no name.
	writeScript = regularOnly + `[ -d "$4" ] || mkdir -p -- "$4" || exit
draft=$(mktemp 2>/dev/null || mktemp -p "$4") && exec 3>"$draft" 4<"$draft" 5<"$draft" && rm -- "$draft" && cat >&3 || exit
[ $(wc -c <&4) -eq "$3" ] || { echo "only a part of the content arrived" >&2; exit 1; }
[ "$2" = append ] && exec cat <&5 >>"$1"; exec cat <&5 >"$1"`
)

// scriptErrors are the exit codes that the scripts give a meaning.
var scriptErrors = map[int]error{102: fs.ErrNotExist, 121: syscall.EISDIR}

// errOldAgent means that the agent, which is as old as the sandbox's memory, lacks a subcommand.
var errOldAgent = errors.New("the sandbox's agent is too old for that")

// ReadOptions select a part of a file.
type ReadOptions struct {
	// Container is the first if it is empty.
	Container string
	// Offset is the byte to start at. Limit is the most bytes to read, or zero for all.
	Offset, Limit int64
}

// ReadFile writes a regular file's content to w, and returns the size of the whole file. If it is
// missing, the error is fs.ErrNotExist. The image needs sh, wc and dd.
func (c *Client) ReadFile(ctx context.Context, key client.ObjectKey, name string, w io.Writer, opts ReadOptions) (size int64, err error) {
	if opts.Offset < 0 || opts.Limit < 0 {
		return 0, fmt.Errorf("cannot read %q: the offset and the limit must not be negative", name)
	}
	args := []string{"sh", "-c", readScript, "sh", name, strconv.FormatInt(opts.Offset, 10)}
	if opts.Limit > 0 {
		args = append(args, strconv.FormatInt(opts.Limit, 10))
	}
	stderr, err := c.run(ctx, key, Command{Args: args, Container: opts.Container, Stdout: w})
	if err == nil { // A shell's warnings may come first.
		size, err = strconv.ParseInt(strings.TrimSpace(stderr[strings.LastIndexByte(stderr, '\n')+1:]), 10, 64)
	}
	if err != nil {
		return 0, fmt.Errorf("cannot read %q: %w", name, err)
	}
	return size, nil
}

// WriteOptions say how to write a file.
type WriteOptions struct {
	// Container is the first if it is empty.
	Container string
	// Append adds to the end of the file instead of replacing it.
	Append bool
}

// WriteFile writes a regular file, and makes its directories. The old content stays until all of the
// new has arrived. A file that exists keeps its owner and mode.
func (c *Client) WriteFile(ctx context.Context, key client.ObjectKey, name string, data []byte, opts WriteOptions) error {
	how, size := "write", strconv.Itoa(len(data))
	if opts.Append {
		how = "append"
	}
	write := func(args ...string) error {
		_, err := c.run(ctx, key, Command{Args: args, Container: opts.Container, Stdin: bytes.NewReader(data)})
		return err
	}
	err := write(agentPath, how, name, size)
	if errors.Is(err, ErrNoAgent) || errors.Is(err, errOldAgent) {
		err = write("sh", "-c", writeScript, "sh", name, how, size, path.Dir(name))
	}
	if err != nil {
		return fmt.Errorf("cannot write %q: %w", name, err)
	}
	return nil
}

// CopyOptions say where in a sandbox a copy is.
type CopyOptions struct {
	// Container is the first if it is empty.
	Container string
}

// CopyIn copies a local file or directory into a sandbox. As with "cp -r", the copy goes inside to if
// that is a directory, and otherwise becomes it. It keeps modes, times and symbolic links, and replaces
// a file only with a whole one. It needs a Paddock node, and nothing of the image.
func (c *Client) CopyIn(ctx context.Context, key client.ObjectKey, from, to string, opts CopyOptions) error {
	if _, err := os.Lstat(from); err != nil {
		return fmt.Errorf("cannot copy %s: %w", from, errors.Unwrap(err))
	}
	return pipe(func(w io.Writer) error { return archive.Pack(w, from) }, func(r io.Reader) error {
		_, err := c.run(ctx, key, Command{Args: []string{agentPath, "unpack", to}, Container: opts.Container, Stdin: r})
		return err
	})
}

// CopyOut is the reverse of CopyIn. Whatever the sandbox sends, nothing is written outside the copy.
func (c *Client) CopyOut(ctx context.Context, key client.ObjectKey, from, to string, opts CopyOptions) error {
	name := path.Base(path.Clean(from))
	if name == "." || name == ".." || name == "/" {
		return fmt.Errorf("cannot copy %q from a sandbox: give a path that ends in a name", from)
	}
	return pipe(func(w io.Writer) error {
		_, err := c.run(ctx, key, Command{Args: []string{agentPath, "pack", from}, Container: opts.Container, Stdout: w})
		return err
	}, func(r io.Reader) error { return unpackOnly(r, name, to) })
}

// run is Exec for a command that has to succeed. It returns the start of its standard error.
func (c *Client) run(ctx context.Context, key client.ObjectKey, cmd Command) (string, error) {
	stderr := &headBuffer{limit: 4096}
	cmd.Stderr = stderr
	code, err := c.Exec(ctx, key, cmd)
	if cmd.Args[0] == agentPath && (err != nil || code > 1) { // Runtimes report a missing program in either way.
		if sb, err := c.get(ctx, key); err == nil && sb.Phase() == agentsv1.SandboxRunning && sb.Status.PodUID == "" {
			return "", fmt.Errorf("sandbox %q: %w", key.Name, ErrNoAgent)
		}
	}
	if err != nil {
		return "", err
	}
	said := strings.TrimSpace(string(stderr.data))
	switch {
	case code == 0:
		return said, nil
	case scriptErrors[code] != nil:
		return "", scriptErrors[code]
	case strings.HasPrefix(said, "usage:"): // Such an agent has no exit code of its own for this.
		return "", errOldAgent
	}
	return "", fmt.Errorf("in sandbox %q: %s (exit code %d)", key.Name, said, code)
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
