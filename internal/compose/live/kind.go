package live

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"paddock.dev/paddock/internal/compose/xrd"
	"paddock.dev/paddock/internal/kube"
)

const (
	bySecret     = "secret"
	byController = "controller"

	// syncTimeout keeps a broken watch from blocking the work on other kinds.
	syncTimeout = 10 * time.Second
)

// Kind is the informer and the client of one kind. What it returns is shared, and must not be changed.
type Kind struct {
	Namespaced bool

	view     view
	client   dynamic.NamespaceableResourceInterface
	informer cache.SharedIndexInformer
	// latest adds our own writes to the informer's cache until the watch delivers them. It may
	// forget one, which is safe because every write has a precondition that a stale read fails.
	latest  cache.MutationCache
	synced  cache.DoneChecker
	stopped <-chan struct{}
	stop    context.CancelFunc
}

func (k *Kind) run(s *Store) error {
	ctx, stop := context.WithCancel(s.ctx)
	k.stop, k.stopped = stop, ctx.Done()
	k.informer = kube.NewInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.LabelSelector = k.view.selector
			return k.client.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = k.view.selector
			return k.client.Watch(ctx, options)
		},
	}, &unstructured.Unstructured{}, 0, cache.Indexers{bySecret: secretKeys, byController: controllerKeys})

	k.latest = cache.NewIntegerResourceVersionMutationCacheWithOptions(klog.Background(), k.informer.GetStore(), cache.MutationCacheOptions{
		Indexer: k.informer.GetIndexer(), IncludeAdds: true, TTL: syncTimeout, MaxCacheSize: 1024,
	})

	handler, err := k.informer.AddEventHandler(kube.Events[*unstructured.Unstructured]{
		Added: func(obj *unstructured.Unstructured, _ bool) { s.changed(obj) },
		// The old version may have had another owner.
		Changed: func(old, obj *unstructured.Unstructured) { s.changed(obj); s.changed(old) },
		Gone: func(obj *unstructured.Unstructured) {
			if hasIntegerVersion(obj) {
				k.latest.OnDelete(obj)
			}
			s.changed(obj)
		},
	})
	err = errors.Join(err, k.informer.SetTransform(trim),
		k.informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *cache.Reflector, err error) {
			if k.view.selector != "" && (apierrors.IsNotFound(err) || apierrors.IsForbidden(err)) {
				s.Stop(k)
				// Requeue their composites, which then retry until the kind is back.
				for _, obj := range k.List() {
					s.changed(obj)
				}
			} else {
				cache.DefaultWatchErrorHandler(ctx, r, err)
			}
		}))
	if err != nil {
		stop()
		return err
	}
	k.synced = handler.HasSyncedChecker()
	s.running.Go(func() { k.informer.RunWithContext(ctx) })
	return nil
}

// trim drops the managed fields that Apply does not look at.
func trim(item any) (any, error) {
	if obj, ok := item.(*unstructured.Unstructured); ok {
		metadata, _ := obj.Object["metadata"].(map[string]any)
		if entries, ok := metadata["managedFields"].([]any); ok {
			metadata["managedFields"] = slices.DeleteFunc(entries, func(entry any) bool { return !isUpdate(entry) })
		}
	}
	return item, nil
}

func secretKeys(item any) ([]string, error) {
	if ref := xrd.SecretRef(item.(*unstructured.Unstructured)); ref.Name != "" {
		return []string{ref.String()}, nil
	}
	return nil, nil
}

func controllerKeys(item any) ([]string, error) {
	if owner := metav1.GetControllerOfNoCopy(item.(*unstructured.Unstructured)); owner != nil {
		return []string{string(owner.UID)}, nil
	}
	return nil, nil
}

func (k *Kind) awaitSync(ctx context.Context) error {
	select {
	case <-k.synced.Done():
		return nil
	case <-k.stopped:
	case <-ctx.Done():
	case <-time.After(syncTimeout):
	}
	return fmt.Errorf("cannot watch %s", k.view.gvk.GroupKind())
}

// remember makes the result of a write visible to the next read.
func (k *Kind) remember(written *unstructured.Unstructured) {
	if hasIntegerVersion(written) {
		k.latest.Mutation(written)
	}
}

// hasIntegerVersion is false for the objects of some aggregated APIs, on which a MutationCache would panic.
func hasIntegerVersion(obj *unstructured.Unstructured) bool {
	_, err := strconv.ParseUint(obj.GetResourceVersion(), 10, 64)
	return err == nil
}

// Get returns an object, or nil.
func (k *Kind) Get(namespace, name string) *unstructured.Unstructured {
	item, _, _ := k.latest.GetByKey(cache.NewObjectName(namespace, name).String())
	obj, _ := item.(*unstructured.Unstructured)
	return obj
}

// Fetch is Get from the API server itself.
func (k *Kind) Fetch(ctx context.Context, namespace, name string) (*unstructured.Unstructured, error) {
	obj, err := k.client.Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return obj, err
}

// List returns every object.
func (k *Kind) List() []*unstructured.Unstructured { return objects(k.informer.GetStore().List()) }

// ControlledBy returns the objects that owner controls.
func (k *Kind) ControlledBy(owner metav1.Object) []*unstructured.Unstructured {
	return k.indexed(byController, string(owner.GetUID()))
}

func (k *Kind) indexed(index, key string) []*unstructured.Unstructured {
	items, _ := k.latest.ByIndex(index, key) // Only an unknown index fails.
	return objects(items)
}

func objects(items []any) []*unstructured.Unstructured {
	list := make([]*unstructured.Unstructured, len(items))
	for i, item := range items {
		list[i] = item.(*unstructured.Unstructured)
	}
	return list
}

// Update writes what differs between stored and changed, status aside, and returns the result.
// It fails with a conflict if stored is out of date.
func (k *Kind) Update(ctx context.Context, stored, changed *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	return k.patch(ctx, stored, withStatus(changed, stored))
}

// UpdateStatus is Update for the status alone.
func (k *Kind) UpdateStatus(ctx context.Context, stored, changed *unstructured.Unstructured) error {
	_, err := k.patch(ctx, stored, withStatus(stored, changed), "status")
	return err
}

func withStatus(obj, source *unstructured.Unstructured) *unstructured.Unstructured {
	fields := maps.Clone(obj.Object)
	if fields["status"] = source.Object["status"]; fields["status"] == nil {
		delete(fields, "status")
	}
	return &unstructured.Unstructured{Object: fields}
}

func (k *Kind) patch(ctx context.Context, stored, changed *unstructured.Unstructured, subresource ...string) (*unstructured.Unstructured, error) {
	if reflect.DeepEqual(stored.Object, changed.Object) {
		return stored, nil
	}
	patch, err := kube.LockedPatch(stored).Data(changed)
	if err != nil {
		return nil, err
	}
	result, err := k.client.Namespace(stored.GetNamespace()).Patch(ctx, stored.GetName(), types.MergePatchType, patch,
		metav1.PatchOptions{FieldManager: updateManager}, subresource...)
	if err != nil {
		return nil, fmt.Errorf("updating %s: %w", xrd.RefTo(stored), err)
	}
	k.remember(result)
	return result, nil
}

// Delete deletes an object, and not a later one of its name.
func (k *Kind) Delete(ctx context.Context, obj *unstructured.Unstructured) error {
	if obj.GetDeletionTimestamp() != nil {
		return nil
	}
	err := k.client.Namespace(obj.GetNamespace()).Delete(ctx, obj.GetName(), metav1.DeleteOptions{
		Preconditions:     metav1.NewUIDPreconditions(string(obj.GetUID())),
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting %s: %w", xrd.RefTo(obj), err)
	}
	return nil
}
