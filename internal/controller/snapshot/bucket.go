package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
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

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/bucket"
)

const (
	// sweepInterval is for what no event tells of, as when a node dies as it ends an upload.
	sweepInterval = time.Hour
	removers      = 4
	// collectDelay lets one look at a namespace's layers follow many deletions.
	collectDelay = 2 * time.Second

	// checkpointInterval is how often the layers of checkpoints that have been replaced are removed.
	checkpointInterval = 10 * time.Minute

	// everything, in place of an object's key, asks for a sweep.
	everything = ""
	// layersOf and a namespace, in place of a key, ask for its unused layers to be removed.
	layersOf = "layers of "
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
	var work keyQueue
	var known sync.Map // Each namespace's layerLists. The queue gives a namespace to one worker at a time.
	return builder.TypedControllerManagedBy[string](mgr).Named("snapshot-bucket").
		Watches(&paddockv1.SandboxSnapshot{}, handler.TypedFuncs[client.Object, string]{
			DeleteFunc: func(_ context.Context, e event.DeleteEvent, queue keyQueue) {
				snap := e.Object.(*paddockv1.SandboxSnapshot)
				if snap.Status.UploadedAt != nil {
					queue.Add(bucket.SnapshotKey(snap.UID))
				}
				if len(snap.Status.Layers) > 0 && snap.Spec.Purpose != paddockv1.PurposeFork {
					queue.AddAfter(layersOf+snap.Namespace, collectDelay)
				}
			},
		}).
		Watches(&agentsv1.Sandbox{}, handler.TypedFuncs[client.Object, string]{
			DeleteFunc: func(_ context.Context, e event.DeleteEvent, queue keyQueue) {
				if len(e.Object.(*agentsv1.Sandbox).Status.CheckpointNodes) > 0 {
					queue.AddAfter(layersOf+e.Object.GetNamespace(), collectDelay)
				}
			},
			UpdateFunc: func(_ context.Context, e event.UpdateEvent, queue keyQueue) {
				if mayRecover(e.ObjectOld.(*agentsv1.Sandbox)) && !mayRecover(e.ObjectNew.(*agentsv1.Sandbox)) {
					queue.AddAfter(layersOf+e.ObjectNew.GetNamespace(), collectDelay)
				}
			},
		}).
		WatchesRawSource(source.TypedFunc[string](func(_ context.Context, queue keyQueue) error {
			work = queue
			queue.Add(everything)
			return nil
		})).
		WithOptions(controller.TypedOptions[string]{MaxConcurrentReconciles: removers}).
		Complete(reconcile.TypedFunc[string](func(ctx context.Context, key string) (reconcile.Result, error) {
			if namespace, ok := strings.CutPrefix(key, layersOf); ok {
				lists, _ := known.LoadOrStore(namespace, layerLists{})
				again, err := collectNamespace(ctx, b, mgr.GetCache(), mgr.GetAPIReader(), namespace, lists.(layerLists))
				if len(lists.(layerLists)) == 0 {
					known.Delete(namespace)
				}
				if err != nil {
					return reconcile.Result{}, err
				}
				return reconcile.Result{RequeueAfter: again}, nil
			}
			if key != everything {
				return reconcile.Result{}, b.Remove(ctx, key)
			}
			namespaces, err := b.NamespacesWithLayers(ctx)
			for namespace := range namespaces {
				work.Add(layersOf + namespace)
			}
			if err := errors.Join(err, sweepBucket(ctx, b, mgr.GetAPIReader())); err != nil {
				return reconcile.Result{}, err
			}
			return reconcile.Result{RequeueAfter: sweepInterval}, nil
		}))
}

// mayRecover is false of a Sandbox that has been told to drop its memory.
func mayRecover(sb *agentsv1.Sandbox) bool {
	return sb.Status.Memory != nil || sb.Status.Phase != agentsv1.SandboxSuspended && sb.Status.Phase != agentsv1.SandboxExpired
}

// layerLists has the layers of each checkpoint in the bucket. They never change, so each is read once.
type layerLists = map[bucket.Checkpoint][]string

// collectNamespace removes the checkpoints that no Sandbox can use, and then the layers that nothing
// needs. It returns when to do so again, or zero.
func collectNamespace(ctx context.Context, b *bucket.Bucket, cache, live client.Reader, namespace string, lists layerLists) (again time.Duration, _ error) {
	uploads, err := b.Checkpoints(ctx, namespace, "")
	if err != nil {
		return 0, err
	}
	for _, reader := range []client.Reader{cache, live} {
		var sandboxes agentsv1.SandboxList
		if len(uploads) == 0 {
			break
		} else if err := reader.List(ctx, &sandboxes, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
			return 0, fmt.Errorf("listing the owners of checkpoints: %w", err)
		}
		users := sets.New[types.UID]()
		for i := range sandboxes.Items {
			if sb := &sandboxes.Items[i]; mayRecover(sb) {
				users.Insert(sb.UID)
			}
		}
		uploads = slices.DeleteFunc(uploads, func(u bucket.Upload) bool { return users.Has(u.Sandbox) })
	}
	for _, unused := range uploads {
		if err := b.RemoveCheckpoint(ctx, unused.Checkpoint); err != nil {
			return 0, err
		}
	}
	more, err := b.CollectLayers(ctx, namespace, func(sure bool) (sets.Set[string], error) {
		reader := cache
		if sure {
			reader = live
		}
		ofCheckpoints, listErr := b.CheckpointLayers(ctx, namespace, lists)
		needed, err := neededLayers(ctx, reader, namespace)
		return needed.Union(ofCheckpoints), errors.Join(listErr, err)
	})
	if more {
		return collectDelay, err
	} else if len(lists) > 0 {
		return checkpointInterval, err
	}
	return 0, err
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

// neededLayers returns those of a namespace's snapshots, and those that its sandboxes were restored from.
func neededLayers(ctx context.Context, from client.Reader, namespace string) (sets.Set[string], error) {
	var snaps paddockv1.SandboxSnapshotList
	var sandboxes agentsv1.SandboxList
	options := []client.ListOption{client.InNamespace(namespace), client.UnsafeDisableDeepCopy}
	if err := errors.Join(from.List(ctx, &snaps, options...), from.List(ctx, &sandboxes, options...)); err != nil {
		return nil, fmt.Errorf("listing the users of layers: %w", err)
	}
	needed := sets.New[string]()
	for i := range snaps.Items {
		for _, layer := range snaps.Items[i].Status.Layers {
			needed.Insert(layer.Name)
		}
	}
	for i := range sandboxes.Items {
		if memory := sandboxes.Items[i].Status.Memory; memory != nil {
			needed.Insert(memory.Layers...)
		}
	}
	return needed, nil
}
