package snapshot

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/bucket"
)

const (
	// sweepInterval is for what no event tells of, as when a node dies as it ends an upload.
	sweepInterval = time.Hour
	removers      = 4

	// everything, in place of an object's key, asks for a sweep.
	everything = ""
)

type keyQueue = workqueue.TypedRateLimitingInterface[string]

// SetupBucket removes the objects of deleted snapshots from the bucket at a URL, unless that is "".
// The server does so because a snapshot's node may be gone. It uses no finalizer, so that a bucket
// that is down holds up no deletion.
func SetupBucket(mgr manager.Manager, url string) error {
	b, err := bucket.Open(url, mgr.GetAPIReader())
	if b == nil {
		return err
	}
	return builder.TypedControllerManagedBy[string](mgr).Named("snapshot-bucket").
		Watches(&paddockv1.SandboxSnapshot{}, handler.TypedFuncs[client.Object, string]{
			DeleteFunc: func(_ context.Context, e event.DeleteEvent, queue keyQueue) {
				if e.Object.(*paddockv1.SandboxSnapshot).Status.UploadedAt != nil {
					queue.Add(bucket.SnapshotKey(e.Object.GetUID()))
				}
			},
		}).
		WatchesRawSource(source.TypedFunc[string](func(_ context.Context, queue keyQueue) error {
			queue.Add(everything)
			return nil
		})).
		WithOptions(controller.TypedOptions[string]{MaxConcurrentReconciles: removers}).
		Complete(reconcile.TypedFunc[string](func(ctx context.Context, key string) (reconcile.Result, error) {
			if key != everything {
				return reconcile.Result{}, b.Remove(ctx, key)
			}
			if err := sweepBucket(ctx, b, mgr.GetAPIReader()); err != nil {
				return reconcile.Result{}, err
			}
			return reconcile.Result{RequeueAfter: sweepInterval}, nil
		}))
}

// sweepBucket lists the bucket first: a snapshot is older than its object, so none can be missed.
func sweepBucket(ctx context.Context, b *bucket.Bucket, live client.Reader) error {
	keys, err := b.List(ctx, bucket.Snapshots)
	if err != nil {
		return err
	}
	var snaps metav1.PartialObjectMetadataList
	snaps.SetGroupVersionKind(paddockv1.GroupVersion.WithKind("SandboxSnapshotList"))
	if err := live.List(ctx, &snaps); err != nil {
		return fmt.Errorf("listing snapshots: %w", err)
	}
	existing := sets.New[types.UID]()
	for _, snap := range snaps.Items {
		existing.Insert(snap.UID)
	}
	for _, key := range keys {
		if !existing.Has(bucket.SnapshotOf(key)) {
			err = errors.Join(err, b.Remove(ctx, key))
		}
	}
	return err
}
