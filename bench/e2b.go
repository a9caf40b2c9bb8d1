package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	paddock "paddock.dev/paddock/client"
)

const transferBytes = 256 << 20

// e2bSuite times E2B's own JavaScript SDK.
func e2bSuite(ctx context.Context, b *bench) (err error) {
	plain := httptest.NewServer(fileAt(filepath.Join(filepath.Dir(b.DataDir), "plain-copy")))
	defer plain.Close()
	sdk, stop, err := b.startScript(ctx, "test/sdk/bench.mjs", plain.URL, fmt.Sprint(transferBytes))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stop()) }()

	create := func() (time.Duration, error) {
		if err := b.resizeBasePool(ctx, 3); err != nil {
			return 0, err
		}
		time.Sleep(settle)
		return sdk("create")()
	}
	const copied = "A file over loopback HTTP"
	return errors.Join(
		b.notePeaks("Idle", sdk("rest")),
		b.notePeaks("With 256 MiB going up and then down", sdk("traffic")),
		b.notePeaks("With ten of those at once", sdk("tenfold traffic")),
		b.compare("Create, to the first command's output", b.rounds, create, "", nil),
		b.compare("A command", b.rounds, sdk("command"), "", nil),
		b.compare("256 MiB up", min(b.rounds, 5), sdk("upload"), copied, sdk("plain upload")),
		b.compare("256 MiB down", min(b.rounds, 5), sdk("download"), copied, sdk("plain download")),
	)
}

// resizeBasePool resizes the pool that "paddock up" keeps, which only this suite uses.
func (b *bench) resizeBasePool(ctx context.Context, size int32) error {
	scaled, err := paddock.New(b.Client).ScalePool(ctx, key(paddock.BaseTemplate), size)
	if err == nil {
		_, err = paddock.New(b.Client).WaitPool(ctx, scaled, nil)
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
