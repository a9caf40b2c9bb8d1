// Package bucket keeps one cluster's snapshots in object storage, through the program paddock-bucket.
package bucket

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// Snapshots is the prefix of every SnapshotKey.
	Snapshots = "snapshots/"

	// abortLimit is how long a cancelled upload gets to take back what it has sent.
	abortLimit = 5 * time.Second

	// stallLimit is how long a download may bring nothing. A sandbox may be waiting for it.
	stallLimit = time.Minute
)

var errStalled = errors.New("the bucket has stopped sending")

// SnapshotKey names the object that holds a snapshot.
func SnapshotKey(uid types.UID) string { return Snapshots + string(uid) + ".tar" }

// SnapshotOf returns the snapshot that an object under Snapshots holds, or holds a part of.
func SnapshotOf(key string) types.UID {
	uid, _, _ := strings.Cut(strings.TrimPrefix(key, Snapshots), ".")
	return types.UID(uid)
}

// BuildKey names the object that holds a build of gVisor and the agent.
func BuildKey(id string) string { return "builds/" + id + ".tar" }

// Bucket is one cluster's part of a bucket. Its keys begin with the UID of the namespace
// kube-system, so that no cluster takes another's objects for leftovers of its own.
type Bucket struct {
	program, url string
	stallLimit   time.Duration
	cluster      client.Reader
	prefix       atomic.Pointer[string]
}

// Open returns the bucket at a URL of gocloud.dev/blob, or nil if that is "". It asks nothing of the
// bucket yet, since sandboxes must run while that is down. cluster must not be a cache.
func Open(location string, cluster client.Reader) (*Bucket, error) {
	if location == "" {
		return nil, nil
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return open(filepath.Dir(self), location, cluster)
}

func open(bin, location string, cluster client.Reader) (*Bucket, error) {
	u, err := url.Parse(location)
	if err != nil || !slices.Contains([]string{"s3", "gs", "azblob", "file"}, u.Scheme) {
		return nil, errors.New("the bucket must be a URL that begins with s3://, gs://, azblob:// or file://")
	}
	if u.Scheme == "file" { // Otherwise it writes in /tmp, and cannot rename that to another filesystem.
		query := u.Query()
		query.Set("no_tmp_dir", "true")
		u.RawQuery = query.Encode()
	}
	program, err := exec.LookPath(filepath.Join(bin, "libexec", "paddock-bucket"))
	if err != nil {
		return nil, fmt.Errorf("finding the program for buckets: %w", err)
	}
	return &Bucket{program: program, url: u.String(), stallLimit: stallLimit, cluster: cluster}, nil
}

// Check says why Open would refuse a URL.
func Check(location string) error {
	_, err := Open(location, nil)
	return err
}

// Get passes an object to read, which should consume it. It fails if the download stalls.
func (b *Bucket) Get(ctx context.Context, key string, read func(io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	err := b.run(ctx, "get", key, func(_ io.Writer, stdout io.Reader) error {
		object := timeoutReader{stdout, b.stallLimit, func() { cancel(errStalled) }}
		if err := read(object); err != nil {
			return err
		}
		_, err := io.Copy(io.Discard, object) // Its very end may stall too.
		return err
	})
	if err != nil && errors.Is(context.Cause(ctx), errStalled) {
		return fmt.Errorf("get %s: %w: nothing came for %s", key, errStalled, b.stallLimit)
	}
	return err
}

// timeoutReader calls giveUp if one Read takes longer than limit. Time between Reads does not count.
type timeoutReader struct {
	r      io.Reader
	limit  time.Duration
	giveUp func()
}

func (i timeoutReader) Read(p []byte) (int, error) {
	defer time.AfterFunc(i.limit, i.giveUp).Stop()
	return i.r.Read(p)
}

// Put stores what write writes, whole or not at all.
func (b *Bucket) Put(ctx context.Context, key string, write func(io.Writer) error) error {
	return b.run(ctx, "put", key, func(stdin io.Writer, _ io.Reader) error {
		object := httputil.NewChunkedWriter(stdin)
		if err := write(object); err != nil {
			return err
		}
		return object.Close()
	})
}

// Remove deletes an object, if it exists.
func (b *Bucket) Remove(ctx context.Context, key string) error {
	return b.run(ctx, "remove", key, func(io.Writer, io.Reader) error { return nil })
}

// List returns the keys that have a prefix.
func (b *Bucket) List(ctx context.Context, prefix string) (keys []string, err error) {
	err = b.run(ctx, "list", prefix, func(_ io.Writer, stdout io.Reader) error {
		text, err := io.ReadAll(stdout)
		for line := range strings.Lines(string(text)) {
			_, key, _ := strings.Cut(strings.TrimSpace(line), "/")
			keys = append(keys, key)
		}
		return err
	})
	return keys, err
}

func (b *Bucket) run(ctx context.Context, verb, key string, talk func(stdin io.Writer, stdout io.Reader) error) error {
	prefix, err := b.clusterPrefix(ctx)
	if err != nil {
		return err
	}
	var said bytes.Buffer
	cmd := exec.CommandContext(ctx, b.program, verb, prefix+key)
	cmd.Env, cmd.Stderr = append(os.Environ(), "PADDOCK_BUCKET="+b.url), &said
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	cmd.Cancel, cmd.WaitDelay = stdin.Close, abortLimit
	if err := cmd.Start(); err != nil {
		return err
	}
	if err = talk(stdin, stdout); err == nil {
		_, err = io.Copy(io.Discard, stdout)
	}
	_, _ = stdin.Close(), stdout.Close()
	if err = errors.Join(err, cmd.Wait()); err != nil {
		return fmt.Errorf("%s %s: %s (%w)", verb, key, bytes.TrimSpace(said.Bytes()), err)
	}
	return nil
}

func (b *Bucket) clusterPrefix(ctx context.Context) (string, error) {
	if known := b.prefix.Load(); known != nil {
		return *known, nil
	}
	var system corev1.Namespace
	if err := b.cluster.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &system); err != nil {
		return "", fmt.Errorf("identifying the cluster: %w", err)
	}
	prefix := string(system.UID) + "/"
	b.prefix.Store(&prefix)
	return prefix, nil
}
