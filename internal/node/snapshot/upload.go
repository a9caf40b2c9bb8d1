package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/bucket"
	"paddock.dev/paddock/internal/kube"
)

// removalLimit bounds the taking back of an upload. The server's sweep finds what that misses.
const removalLimit = 10 * time.Second

// upload puts a snapshot in the bucket, however long that takes, and says so in its status.
func (k *Keeper) upload(ctx context.Context, object *paddock.SandboxSnapshot, f *files) {
	key := bucket.SnapshotKey(object.UID)
	err := kube.Retry(ctx, wait.Backoff{Duration: time.Second, Factor: 2, Cap: maxBackoff}, func(error) bool { return object != nil }, func(ctx context.Context) error {
		err := k.putLayers(ctx, object.Namespace, f)
		if err == nil {
			err = k.inBackground(ctx, func() error { return k.put(ctx, key, f) })
		}
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			log.FromContext(ctx).Error(err, "Uploading a snapshot", "snapshot", client.ObjectKeyFromObject(object))
		}
		object = k.updateStatus(ctx, object, func(object *paddock.SandboxSnapshot) { setUploaded(&object.Status, k.Node, err) })
		return err
	})
	if err == nil && object != nil {
		return
	}
	// The server removes only what status told it of.
	if cause := context.Cause(ctx); cause == nil || errors.Is(cause, errDeleted) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), removalLimit)
		defer cancel()
		if err := k.Bucket.Remove(ctx, key); err != nil {
			log.FromContext(ctx).Error(err, "Taking back the upload of a deleted snapshot")
		}
	}
}

func (k *Keeper) put(ctx context.Context, key string, f *files) error {
	build := bucket.BuildKey(f.Build)
	present, err := k.Bucket.List(ctx, build)
	if err == nil && !slices.Contains(present, build) {
		err = k.Bucket.Put(ctx, build, func(w io.Writer) error { return k.Builds.Export(f.Build, w) })
	}
	if err != nil {
		return err
	}
	return k.Bucket.Put(ctx, key, f.send)
}

// putLayers uploads those that the bucket lacks. The snapshot's status names them by now, so a
// collection that begins later keeps them.
func (k *Keeper) putLayers(ctx context.Context, namespace string, f *files) error {
	if len(f.Layers) == 0 {
		return nil
	}
	unlock, err := k.uploadingLayers.lock(ctx, namespace)
	if err != nil {
		return err
	}
	defer unlock()
	var present []string
	err = kube.Retry(ctx, wait.Backoff{Duration: 200 * time.Millisecond, Steps: 50}, func(err error) bool { return errors.Is(err, bucket.ErrCollecting) }, func(ctx context.Context) (err error) {
		present, err = k.Bucket.Layers(ctx, namespace)
		return err
	})
	for _, name := range f.layerNames() {
		if err == nil && !slices.Contains(present, name) {
			err = k.inBackground(ctx, func() error {
				return k.Bucket.Put(ctx, bucket.LayersOf(namespace)+name, func(w io.Writer) error { return f.sendLayer(w, name) })
			})
		}
	}
	return err
}

// setUploaded keeps the cause of a failure from tenants, since it may describe the bucket.
func setUploaded(status *paddock.SandboxSnapshotStatus, node string, err error) {
	if err == nil {
		status.UploadedAt = new(metav1.Now())
		meta.RemoveStatusCondition(&status.Conditions, paddock.SnapshotConditionUploadFailing)
		return
	}
	meta.SetStatusCondition(&status.Conditions, metav1.Condition{
		Type: paddock.SnapshotConditionUploadFailing, Status: metav1.ConditionTrue, Reason: paddock.SnapshotReasonRetrying,
		Message: fmt.Sprintf("The upload is being tried again. The log of node %s says why it failed", node),
	})
}
