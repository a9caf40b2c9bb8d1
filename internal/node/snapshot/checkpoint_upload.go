package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/log"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/bucket"
	"paddock.dev/paddock/internal/kube"
)

const (
	// uploadsKept is how many of a Pod's checkpoints stay in the bucket, in case the newest is damaged.
	uploadsKept = 2
	// uploaders mostly wait for each other, since the layers of one namespace are uploaded in turn.
	uploaders = 8
)

func newUploadQueue() workqueue.TypedRateLimitingInterface[Owner] {
	return workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[Owner](time.Second, paddock.DefaultCheckpointInterval))
}

// uploadCheckpoint has a Sandbox's newest checkpoint put in the bucket. One that is overtaken is skipped.
// Only those that were asked for are uploaded: each request to the bucket starts a process, and a node cannot
// afford those of all its sandboxes every minute.
func (k *Keeper) uploadCheckpoint(owner Owner) {
	if k.uploads != nil {
		k.uploads.AddAfter(owner, backgroundDelay)
	}
}

// UploadCheckpoints serves uploadCheckpoint until ctx ends.
func (k *Keeper) UploadCheckpoints(ctx context.Context) {
	if k.uploads == nil {
		return
	}
	defer context.AfterFunc(ctx, k.uploads.ShutDown)()
	for _, owner := range k.History.Owners() { // The last daemon may not have got to them.
		if all := k.History.durable(owner); len(all) > 0 && all[len(all)-1].Checkpoint.Reason == agentsv1.CheckpointRequested {
			k.uploads.AddAfter(owner, paddock.DefaultCheckpointInterval/4)
		}
	}
	var workers sync.WaitGroup
	for range uploaders {
		workers.Go(func() {
			for owner, over := k.uploads.Get(); !over; owner, over = k.uploads.Get() {
				if err := k.putNewest(ctx, owner); err != nil && ctx.Err() == nil {
					log.FromContext(ctx).Error(err, "Uploading a checkpoint", "namespace", owner.Namespace, "sandbox", owner.Name)
					k.uploads.AddRateLimited(owner)
				} else {
					k.uploads.Forget(owner)
				}
				k.uploads.Done(owner)
			}
		})
	}
	workers.Wait()
}

func (k *Keeper) putNewest(ctx context.Context, owner Owner) error {
	all := k.History.durable(owner)
	if len(all) == 0 {
		return nil
	}
	c, err := k.History.use(owner, all[len(all)-1].Checkpoint.ID)
	if err != nil {
		return err
	}
	defer k.History.release(c)
	if !k.Sources.Retention(c.Checkpoint.Pod).Automatic { // That is also so of a Pod that has ended.
		return nil
	}
	key := bucket.Checkpoint{Namespace: owner.Namespace, Sandbox: owner.UID, Pod: c.Checkpoint.Pod, Micros: c.Checkpoint.Time.UnixMicro()}
	earlier, err := k.Bucket.Checkpoints(ctx, owner.Namespace, owner.UID)
	if err != nil || slices.Contains(earlier, bucket.Upload{Checkpoint: key, Complete: true}) {
		return err
	}
	if err := k.Bucket.BeginCheckpoint(ctx, key, c.layerNames()); err != nil {
		return err
	}
	if err := k.putLayers(ctx, owner.Namespace, c.files); err != nil {
		return err
	}
	if err := k.inBackground(ctx, func() error { return k.put(ctx, key.ArchiveKey(), c.files) }); err != nil {
		return err
	}
	began := all[slices.IndexFunc(all, func(first *checkpoint) bool { return first.Checkpoint.Pod == key.Pod })].Checkpoint.Time
	for _, old := range outdatedUploads(earlier, key, began) {
		err = errors.Join(err, k.Bucket.RemoveCheckpoint(ctx, old))
	}
	return err
}

// outdatedUploads returns which of a Sandbox's earlier uploads, newest first, the latest makes needless.
// began is when the latest one's Pod had its first checkpoint. Another Pod's from after that must stay: this
// node may have been cut off and declared gone, and that Pod be the one that counts.
func outdatedUploads(earlier []bucket.Upload, latest bucket.Checkpoint, began time.Time) (outdated []bucket.Checkpoint) {
	kept := 1
	for _, upload := range earlier {
		switch {
		case upload.Checkpoint == latest, upload.Pod != latest.Pod && upload.Time().After(began):
		case upload.Complete && kept < uploadsKept:
			kept++
		default:
			outdated = append(outdated, upload.Checkpoint)
		}
	}
	return outdated
}

// recoverable returns the uploads that a lost Pod may go back to, in the order to try them. One that had
// just started has none of its own yet.
func recoverable(uploads []bucket.Upload, pod types.UID) (own []bucket.Checkpoint) {
	var others []bucket.Checkpoint
	for _, upload := range uploads {
		if upload.Complete && upload.Pod == pod {
			own = append(own, upload.Checkpoint)
		} else if upload.Complete {
			others = append(others, upload.Checkpoint)
		}
	}
	return append(own, others...)
}

// fetchLastCheckpoint captures a Recovery snapshot from the bucket, and waits for one that is down.
func (k *Keeper) fetchLastCheckpoint(ctx context.Context, object *paddock.SandboxSnapshot, dir string) (*files, error) {
	var uploads []bucket.Upload
	err := kube.Retry(ctx, wait.Backoff{Duration: time.Second, Factor: 2, Cap: 30 * time.Second}, func(err error) bool {
		log.FromContext(ctx).Error(err, "Looking for a sandbox's checkpoints in the bucket")
		return true
	}, func(ctx context.Context) (err error) {
		uploads, err = k.Bucket.Checkpoints(ctx, object.Namespace, object.Spec.Source.SandboxUID)
		return err
	})
	if err != nil {
		return nil, err
	}
	k.fetches.RLock()
	defer k.fetches.RUnlock()
	for _, c := range recoverable(uploads, object.Spec.Source.LostPodUID) {
		f, fetchErr := k.fetchFrom(ctx, k.inBucket(object.Namespace, c.ArchiveKey()), object, dir)
		if fetchErr == nil && f.Checkpoint != nil {
			f.CapturedAt = f.moment()
			return f, nil
		}
		err = errors.Join(err, fmt.Errorf("fetching the checkpoint of %s: %w", c.Time().UTC().Format(time.RFC3339), fetchErr))
	}
	if err == nil {
		err = fmt.Errorf("%w of the Pod on node %s, nor in the bucket", ErrNoCheckpoint, k.Node)
	}
	return nil, err
}
