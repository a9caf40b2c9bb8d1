package live

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"paddock.dev/paddock/internal/compose/xrd"
)

const (
	bySecret     = "secret"
	byController = "controller"

	// syncLimit and echoLimit keep a broken watch from holding up the work on other kinds.
	syncLimit = 10 * time.Second
	echoLimit = 2 * time.Second
)

// Kind is the watched objects of one kind. What it returns is shared, and must not be changed.
// A write returns once the watch has echoed it, so that the next read does not predate it.
type Kind struct {
	Namespaced bool

	view     view
	client   dynamic.NamespaceableResourceInterface
	informer cache.SharedIndexInformer
	synced   cache.DoneChecker
	stopped  <-chan struct{}
	stop     context.CancelFunc

	mu       sync.Mutex
	version  uint64        // the highest resource version seen
	advanced chan struct{} // closed and replaced when version rises
}

func (k *Kind) run(s *Store) error {
	ctx, stop := context.WithCancel(s.ctx)
	k.stop, k.stopped, k.advanced = stop, ctx.Done(), make(chan struct{})
	k.informer = cache.NewSharedIndexInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.LabelSelector = k.view.selector
			return k.client.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = k.view.selector
			return k.client.Watch(ctx, options)
		},
	}, &unstructured.Unstructured{}, 0, cache.Indexers{bySecret: secretKeys, byController: controllerKeys})

	notice := func(item any) {
		if gone, ok := item.(cache.DeletedFinalStateUnknown); ok {
			item = gone.Obj
		}
		obj := item.(*unstructured.Unstructured)
		k.advance(obj)
		s.changed(obj)
	}
	handler, err := k.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: notice,
		// The old version may have had another owner.
		UpdateFunc: func(old, item any) { notice(item); notice(old) },
		DeleteFunc: notice,
	})
	err = errors.Join(err, k.informer.SetTransform(trim),
		k.informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *cache.Reflector, err error) {
			if k.view.selector != "" && (apierrors.IsNotFound(err) || apierrors.IsForbidden(err)) {
				s.Stop(k)
				// Their composites now ask for the kind until it is back, and nothing else would.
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
	case <-time.After(syncLimit):
	}
	return fmt.Errorf("cannot watch %s", k.view.gvk.GroupKind())
}

func versionOf(obj *unstructured.Unstructured) uint64 {
	version, _ := strconv.ParseUint(obj.GetResourceVersion(), 10, 64) // Zero is never waited for.
	return version
}

func (k *Kind) advance(obj *unstructured.Unstructured) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if version := versionOf(obj); version > k.version {
		close(k.advanced)
		k.version, k.advanced = version, make(chan struct{})
	}
}

// awaitEcho may give up, since every write has a precondition that a stale read fails.
func (k *Kind) awaitEcho(written *unstructured.Unstructured) {
	for limit := time.After(echoLimit); ; {
		k.mu.Lock()
		seen, advanced := k.version, k.advanced
		k.mu.Unlock()
		if seen >= versionOf(written) {
			return
		}
		select {
		case <-advanced:
		case <-k.stopped:
			return
		case <-limit:
			return
		}
	}
}

// Get returns an object, or nil.
func (k *Kind) Get(namespace, name string) *unstructured.Unstructured {
	item, _, _ := k.informer.GetStore().GetByKey(cache.NewObjectName(namespace, name).String())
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
	items, _ := k.informer.GetIndexer().ByIndex(index, key) // Only an unknown index fails.
	return objects(items)
}

func objects(items []any) []*unstructured.Unstructured {
	list := make([]*unstructured.Unstructured, len(items))
	for i, item := range items {
		list[i] = item.(*unstructured.Unstructured)
	}
	return list
}
