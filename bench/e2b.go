package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"paddock.dev/paddock/internal/frontdoor/e2b/base"
	"paddock.dev/paddock/internal/sandbox/provision"
)

const transferBytes = 256 << 20

// e2bSuite times E2B's own JavaScript SDK.
func e2bSuite(ctx context.Context, b *bench) (err error) {
	plain := httptest.NewServer(fileAt(filepath.Join(filepath.Dir(b.DataDir), "plain-copy")))
	defer plain.Close()
	node := exec.CommandContext(ctx, b.Node(), filepath.Join(b.Bin, "..", "test", "sdk", "bench.mjs"), plain.URL, fmt.Sprint(transferBytes))
	node.Env, node.Stderr = b.Environ(), os.Stderr
	in, inErr := node.StdinPipe()
	out, outErr := node.StdoutPipe()
	if err := errors.Join(inErr, outErr, node.Start()); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, in.Close(), node.Wait()) }()

	results := bufio.NewReader(out)
	sdk := func(name string) trial {
		return func() (time.Duration, error) {
			var milliseconds float64
			_, err := fmt.Fprintln(in, name)
			if err == nil {
				_, err = fmt.Fscanln(results, &milliseconds)
			}
			return time.Duration(milliseconds * float64(time.Millisecond)), err
		}
	}
	create := func() (time.Duration, error) {
		if err := b.resizeBasePool(ctx, 3); err != nil {
			return 0, err
		}
		time.Sleep(settle)
		return sdk("create")()
	}
	const copied = "A file over loopback HTTP"
	return errors.Join(
		b.compare("Create, to the first command's output", b.rounds, create, "", nil),
		b.compare("A command", b.rounds, sdk("command"), "", nil),
		b.compare("256 MiB up", min(b.rounds, 5), sdk("upload"), copied, sdk("plain upload")),
		b.compare("256 MiB down", min(b.rounds, 5), sdk("download"), copied, sdk("plain download")),
	)
}

// resizeBasePool resizes the pool that "paddock up" keeps, which only this suite has a use for.
func (b *bench) resizeBasePool(ctx context.Context, size int32) error {
	scaled, err := provision.ScalePool(ctx, b.Client, key(base.Name), size)
	if err == nil {
		_, err = provision.WaitFull(ctx, b.Client, scaled, nil)
	}
	return err
}

// fileAt serves one file, and replaces it with the body of a PUT.
type fileAt string

func (path fileAt) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPut {
		http.ServeFile(w, r, string(path))
		return
	}
	file, err := os.Create(string(path))
	if err == nil {
		_, err = io.Copy(file, r.Body)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}
