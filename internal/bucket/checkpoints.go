package bucket

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// A checkpoint has no object in Kubernetes that could name its layers. So it is two objects here: first
// the list of its layers, which takes the place of a status, and once those are uploaded, its archive.

const (
	checkpoints = "checkpoints/"

	listSuffix, archiveSuffix = ".list", ".tar"
	maxListBytes              = 64 << 10
)

// Checkpoint identifies one in the bucket.
type Checkpoint struct {
	Namespace    string
	Sandbox, Pod types.UID
	// Micros is its time, in microseconds since 1970.
	Micros int64
}

// Time returns when it was taken.
func (c Checkpoint) Time() time.Time { return time.UnixMicro(c.Micros) }

func (c Checkpoint) key() string {
	return fmt.Sprintf("%s%s/%s/%s/%d", checkpoints, c.Namespace, c.Sandbox, c.Pod, c.Micros)
}

// ArchiveKey names the object that holds it, as SnapshotKey does for a snapshot.
func (c Checkpoint) ArchiveKey() string { return c.key() + archiveSuffix }

// Upload is a checkpoint whose upload has begun.
type Upload struct {
	Checkpoint
	Complete bool
}

// Checkpoints lists those of a Sandbox, newest first. An empty sandbox or namespace matches all.
func (b *Bucket) Checkpoints(ctx context.Context, namespace string, sandbox types.UID) (uploads []Upload, _ error) {
	prefix := checkpoints
	if namespace != "" {
		prefix += namespace + "/" + string(sandbox)
	}
	keys, err := b.List(ctx, prefix)
	all := sets.New(keys...)
	for _, key := range keys {
		stem, isList := strings.CutSuffix(key, listSuffix)
		if parts := strings.Split(stem, "/"); isList && len(parts) == 5 {
			micros, _ := strconv.ParseInt(parts[4], 10, 64)
			uploads = append(uploads, Upload{Checkpoint{parts[1], types.UID(parts[2]), types.UID(parts[3]), micros}, all.Has(stem + archiveSuffix)})
		}
	}
	slices.SortFunc(uploads, func(a, b Upload) int { return cmp.Compare(b.Micros, a.Micros) })
	return uploads, err
}

// BeginCheckpoint says which layers a checkpoint needs. A collection that begins later keeps them.
func (b *Bucket) BeginCheckpoint(ctx context.Context, c Checkpoint, layers []string) error {
	return b.Put(ctx, c.key()+listSuffix, func(w io.Writer) error {
		_, err := io.WriteString(w, strings.Join(layers, "\n"))
		return err
	})
}

// RemoveCheckpoint deletes one, but not its layers.
func (b *Bucket) RemoveCheckpoint(ctx context.Context, c Checkpoint) error {
	if err := b.Remove(ctx, c.ArchiveKey()); err != nil {
		return err
	}
	return b.Remove(ctx, c.key()+listSuffix)
}

// CheckpointLayers returns those that a namespace's checkpoints need. known keeps the lists that it reads,
// for another call.
func (b *Bucket) CheckpointLayers(ctx context.Context, namespace string, known map[Checkpoint][]string) (sets.Set[string], error) {
	uploads, err := b.Checkpoints(ctx, namespace, "")
	if err != nil {
		return nil, err
	}
	needed, present := sets.New[string](), sets.New[Checkpoint]()
	for _, upload := range uploads {
		present.Insert(upload.Checkpoint)
		if _, ok := known[upload.Checkpoint]; !ok {
			// One that has just been removed fails the collection, whose next try will not list it.
			err = b.Get(ctx, upload.key()+listSuffix, func(r io.Reader) error {
				text, err := io.ReadAll(io.LimitReader(r, maxListBytes))
				known[upload.Checkpoint] = strings.Fields(string(text))
				return err
			})
		}
		if err != nil {
			delete(known, upload.Checkpoint)
			return nil, err
		}
		needed.Insert(known[upload.Checkpoint]...)
	}
	maps.DeleteFunc(known, func(c Checkpoint, _ []string) bool { return !present.Has(c) })
	return needed, nil
}
