// Package diff lists the files in which two of a node's snapshots or checkpoints differ.
package diff

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/types"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	"paddock.dev/paddock/internal/node/image"
	"paddock.dev/paddock/internal/node/runtime"
	"paddock.dev/paddock/internal/node/snapshot"
	"paddock.dev/paddock/internal/nodeapi"
)

const (
	maxChanges = 50_000
	// A patch is made of files up to maxFileBytes, and of maxTextBytes of them in all.
	maxFileBytes, maxTextBytes = 1 << 20, 8 << 20

	// A node makes maxAtOnce comparisons at a time, so none may hold its turn for long.
	maxAtOnce, timeout = 2, 2 * time.Minute
)

// nameFiles differ after every resume and fork, so they are compared only when one is named.
var nameFiles = []string{"/etc/hostname", "/etc/hosts", "/etc/resolv.conf"}

// Differ compares. Make one with New.
type Differ struct {
	snapshots *snapshot.Keeper
	images    *image.Store
	runtime   runtime.Runtime
	turns     *semaphore.Weighted
}

// New returns the Differ of a node.
func New(snapshots *snapshot.Keeper, images *image.Store, runtime runtime.Runtime) *Differ {
	return &Differ{snapshots, images, runtime, semaphore.NewWeighted(maxAtOnce)}
}

// Diff answers nodeapi.DiffRoute.
func (d *Differ) Diff(ctx context.Context, namespace string, request nodeapi.DiffRequest) (*agentsv1.SandboxDiffResult, error) {
	var sides [2]runtime.DiffSide
	var first string
	for i, state := range []nodeapi.State{request.From, request.To} {
		saved, err := d.open(ctx, namespace, state)
		if err != nil {
			return nil, err
		}
		defer saved.Close()
		if sides[i], err = d.sideOf(saved); err != nil {
			return nil, err
		}
		first = saved.Containers[0].Name
	}
	if err := d.turns.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer d.turns.Release(1)
	asked := runtime.DiffRequest{From: sides[0], To: sides[1], Path: path.Join("/", request.Path), MaxChanges: maxChanges}
	if !slices.Contains(nameFiles, asked.Path) {
		asked.Ignore = nameFiles
	}
	asked.From.ImagesOnly = request.FromImage
	if request.Patch {
		asked.TextBytes, asked.MaxFileBytes = maxTextBytes, maxFileBytes
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	found, err := d.runtime.Diff(limited, asked)
	if err != nil && limited.Err() != nil {
		return nil, fmt.Errorf("the comparison has not ended within %s: choose a directory with its path option", timeout)
	}
	result := &agentsv1.SandboxDiffResult{Changes: []agentsv1.FileChange{}, Truncated: found.Truncated}
	for _, change := range found.Changes {
		if change.Container == first {
			change.Container = ""
		}
		result.Changes = append(result.Changes, describe(change, request.Patch))
	}
	slices.SortStableFunc(result.Changes, func(a, b agentsv1.FileChange) int {
		return cmp.Or(cmp.Compare(a.Container, b.Container), slices.Compare(strings.Split(a.Path, "/"), strings.Split(b.Path, "/")))
	})
	return result, err
}

func (d *Differ) open(ctx context.Context, namespace string, state nodeapi.State) (*snapshot.Snapshot, error) {
	if state.Snapshot == "" {
		return d.snapshots.History.Open(snapshot.Owner{Namespace: namespace, Name: state.Sandbox, UID: state.SandboxUID}, state.Checkpoint, true)
	}
	saved, err := d.snapshots.Open(ctx, types.NamespacedName{Namespace: namespace, Name: state.Snapshot})
	if err != nil {
		return nil, fmt.Errorf("snapshot %q: %w", state.Snapshot, err)
	}
	return saved, nil
}

func (d *Differ) sideOf(saved *snapshot.Snapshot) (runtime.DiffSide, error) {
	side := runtime.DiffSide{Dir: saved.Dir, Images: map[string]string{}}
	for _, c := range saved.Containers {
		img, err := d.images.Get(c.ImageID)
		if err != nil {
			return side, fmt.Errorf("node %s lacks the image %s: %w", d.snapshots.Node, c.Image, err)
		}
		side.Images[c.Name] = img.Rootfs
	}
	return side, nil
}

func describe(change runtime.FileChange, patch bool) agentsv1.FileChange {
	before, after := change.Before, change.After
	last := cmp.Or(after, before)
	described := agentsv1.FileChange{
		Container: change.Container, Path: change.Path, Change: agentsv1.FileChanged,
		Directory: typeOf(last) == unix.S_IFDIR, SizeBytes: int64(last.Size),
	}
	var details []string
	switch {
	case before == nil:
		described.Change = agentsv1.FileAdded
	case after == nil:
		described.Change = agentsv1.FileRemoved
	case typeOf(before) != typeOf(after):
		details = append(details, "was a "+typeNames[typeOf(before)])
	case before.Mode != after.Mode:
		details = append(details, fmt.Sprintf("mode %04o to %04o", before.Mode&^unix.S_IFMT, after.Mode&^unix.S_IFMT))
	}
	if before != nil && after != nil && (before.UID != after.UID || before.GID != after.GID) {
		details = append(details, fmt.Sprintf("owner %d:%d to %d:%d", before.UID, before.GID, after.UID, after.GID))
	}
	if typeOf(after) == unix.S_IFLNK {
		details = append(details, "links to "+after.Target)
	}
	if patch {
		var missing bool
		if described.Patch, missing = patchOf(change); missing {
			details = append(details, "no patch: not text, or too large")
		}
	}
	described.Detail = strings.Join(details, ", ")
	return described
}

var typeNames = map[uint32]string{
	unix.S_IFREG: "file", unix.S_IFDIR: "directory", unix.S_IFLNK: "symbolic link", unix.S_IFIFO: "named pipe",
	unix.S_IFCHR: "device", unix.S_IFBLK: "device", unix.S_IFSOCK: "socket",
}

func typeOf(v *runtime.FileVersion) uint32 {
	if v == nil {
		return 0
	}
	return v.Mode & unix.S_IFMT
}

// patchOf takes what is no regular file for one that does not exist.
func patchOf(change runtime.FileChange) (patch string, missing bool) {
	labels, texts := [2]string{"/dev/null", "/dev/null"}, [2]string{}
	for i, v := range []*runtime.FileVersion{change.Before, change.After} {
		if typeOf(v) != unix.S_IFREG {
			continue
		}
		if v.Text == nil {
			return "", true
		}
		labels[i], texts[i] = [2]string{"a", "b"}[i]+change.Path, *v.Text
	}
	return udiff.Unified(labels[0], labels[1], texts[0], texts[1]), false
}
