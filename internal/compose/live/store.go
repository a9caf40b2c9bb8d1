// Package live keeps watched copies of kinds that are known only at run time, and writes to them.
package live

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/singleflight"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
)

// Why a kind cannot be watched.
var (
	ErrNotServed  = errors.New("the cluster does not serve")
	ErrNotGranted = errors.New("no ClusterRole with the label paddock.dev/aggregate-to-composer=true grants")
)

// Store starts a watch when a kind is first asked for.
type Store struct {
	dynamic   dynamic.Interface
	discovery *discovery.DiscoveryClient
	changed   func(*unstructured.Unstructured)
	starting  singleflight.Group

	// ctx ends every watch, and running waits for them.
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu    sync.Mutex
	kinds map[view]*Kind
}

// view is the objects of a kind that match a label selector.
type view struct {
	gvk      schema.GroupVersionKind
	selector string
}

// NewStore returns a store that calls changed with each object that appears, changes or goes.
func NewStore(cfg *rest.Config, changed func(*unstructured.Unstructured)) (*Store, error) {
	cfg = rest.CopyConfig(cfg)
	cfg.WarningHandlerWithContext = warningCollector{}
	s := &Store{changed: changed, kinds: map[view]*Kind{}}
	var err error
	if s.dynamic, err = dynamic.NewForConfig(cfg); err != nil {
		return nil, err
	}
	if s.discovery, err = discovery.NewDiscoveryClientForConfig(cfg); err != nil {
		return nil, err
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s, nil
}

// Start waits for ctx to end, and then ends every watch.
func (s *Store) Start(ctx context.Context) error {
	<-ctx.Done()
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.running.Wait()
	return nil
}

// All watches every object of a kind, until Stop.
func (s *Store) All(ctx context.Context, gvk schema.GroupVersionKind) (*Kind, error) {
	return s.watch(ctx, view{gvk: gvk})
}

// Secrets watches every Secret, since those that others write have no label to select them by.
func (s *Store) Secrets(ctx context.Context) (*Kind, error) { return s.All(ctx, secretKind) }

var secretKind = schema.GroupVersionKind{Version: "v1", Kind: "Secret"}

// Composed watches the composed objects of a kind, for as long as it is served and granted.
func (s *Store) Composed(ctx context.Context, gvk schema.GroupVersionKind) (*Kind, error) {
	if gvk == secretKind {
		return s.Secrets(ctx)
	}
	return s.watch(ctx, view{gvk, xpv1.LabelComposite})
}

// Stop ends a watch.
func (s *Store) Stop(k *Kind) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.kinds[k.view] == k {
		delete(s.kinds, k.view)
	}
	k.stop()
}

// Naming returns the watched objects whose connection Secret is the given one.
func (s *Store) Naming(secret *unstructured.Unstructured) []*unstructured.Unstructured {
	s.mu.Lock()
	kinds := slices.Collect(maps.Values(s.kinds))
	s.mu.Unlock()
	var objects []*unstructured.Unstructured
	for _, k := range kinds {
		objects = append(objects, k.indexed(bySecret, secret.GetNamespace()+"/"+secret.GetName())...)
	}
	return objects
}

func (s *Store) find(v view) *Kind {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.kinds[v]
}

func (s *Store) watch(ctx context.Context, v view) (*Kind, error) {
	k := s.find(v)
	if k == nil {
		started, err, _ := s.starting.Do(fmt.Sprint(v.gvk, v.selector), func() (any, error) { return s.start(ctx, v) })
		if err != nil {
			return nil, err
		}
		k = started.(*Kind)
	}
	return k, k.awaitSync(ctx)
}

func (s *Store) start(ctx context.Context, v view) (*Kind, error) {
	if k := s.find(v); k != nil {
		return k, nil
	}
	k, err := s.probe(ctx, v)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.ctx.Err(); err != nil {
		return nil, err
	}
	if err := k.run(s); err != nil {
		return nil, err
	}
	s.kinds[v] = k
	return k, nil
}

// probe fails if the kind is not served or may not be listed. An informer would only retry forever.
func (s *Store) probe(ctx context.Context, v view) (*Kind, error) {
	name := v.gvk.GroupVersion().String() + " " + v.gvk.Kind
	served, err := s.discovery.ServerResourcesForGroupVersion(v.gvk.GroupVersion().String())
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("%w %s", ErrNotServed, name)
	} else if err != nil {
		return nil, fmt.Errorf("looking up %s: %w", name, err)
	}
	i := slices.IndexFunc(served.APIResources, func(r metav1.APIResource) bool {
		return r.Kind == v.gvk.Kind && !strings.Contains(r.Name, "/")
	})
	if i < 0 {
		return nil, fmt.Errorf("%w %s", ErrNotServed, name)
	}
	resource := v.gvk.GroupVersion().WithResource(served.APIResources[i].Name)
	k := &Kind{Namespaced: served.APIResources[i].Namespaced, view: v, client: s.dynamic.Resource(resource)}
	if _, err := k.client.List(ctx, metav1.ListOptions{Limit: 1}); apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("%w %s", ErrNotGranted, resource.GroupResource())
	} else if err != nil {
		return nil, fmt.Errorf("listing %s: %w", name, err)
	}
	return k, nil
}
