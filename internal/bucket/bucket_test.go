package bucket

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestADirectoryHoldsWholeObjectsForEachCluster(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx, location := t.Context(), "file://"+t.TempDir()
	as := func(cluster string) *Bucket {
		b, err := open("../../bin", location, nil)
		must(err)
		b.prefix.Store(new(cluster + "/"))
		return b
	}
	put := func(b *Bucket, key, text string, failure error) error {
		return b.Put(ctx, key, func(w io.Writer) error {
			_, err := io.WriteString(w, text)
			return errors.Join(err, failure)
		})
	}
	holds := func(b *Bucket, want ...string) {
		t.Helper()
		if got, err := b.List(ctx, Snapshots); err != nil || !slices.Equal(got, want) {
			t.Errorf("it holds %q (%v), want %q", got, err, want)
		}
	}
	ours, theirs, key := as("ours"), as("theirs"), SnapshotKey("u")
	must(put(ours, key, "whole", nil))
	must(put(theirs, key, "other", nil))
	if err := put(ours, key, "half", io.ErrClosedPipe); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("an upload that was cut short gave %v", err)
	}
	holds(ours, key)

	var got strings.Builder
	read := func(r io.Reader) error {
		_, err := io.Copy(&got, r)
		return err
	}
	if must(ours.Get(ctx, key, read)); got.String() != "whole" || SnapshotOf(key) != "u" {
		t.Errorf("%s holds %q", SnapshotOf(key), &got)
	}
	must(ours.Remove(ctx, key))
	must(ours.Remove(ctx, key))
	if err := ours.Get(ctx, key, read); err == nil || !strings.Contains(err.Error(), "NotFound") {
		t.Errorf("a removed object gave %v", err)
	}
	holds(ours)
	holds(theirs, key)
}

func TestABucketIsAURL(t *testing.T) {
	for _, location := range []string{"my-bucket", "/mnt/snapshots", "https://example.test/b"} {
		if err := Check(location); err == nil || !strings.Contains(err.Error(), "s3://") {
			t.Errorf("%s gave %v", location, err)
		}
	}
}

func TestADownloadThatStallsFails(t *testing.T) {
	b := &Bucket{program: filepath.Join(t.TempDir(), "stall"), stallLimit: 10 * time.Millisecond}
	b.prefix.Store(new("ours/"))
	if err := os.WriteFile(b.program, []byte("#!/bin/sh\necho half\nread -r never\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	for name, read := range map[string]func(io.Reader) error{
		"midway":     func(r io.Reader) error { _, err := io.ReadFull(r, make([]byte, 100)); return err },
		"at its end": func(io.Reader) error { return nil },
	} {
		if err := b.Get(t.Context(), "key", read); !errors.Is(err, errStalled) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
