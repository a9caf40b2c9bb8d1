package volume

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"paddock.dev/paddock/internal/node/podenv"
)

// A kind is a kind of object that a volume can show.
type kind struct {
	name, resource string
	example        runtime.Object
}

var (
	configMap = &kind{"ConfigMap", "configmaps", &corev1.ConfigMap{}}
	secret    = &kind{"Secret", "secrets", &corev1.Secret{}}
)

type objectKey struct {
	kind            *kind
	namespace, name string
}

func (k objectKey) String() string { return fmt.Sprintf("%s %q", k.kind.name, k.name) }

// contents is the data of an object, and nil if the object does not exist.
type contents map[string][]byte

func contentsOf(obj any) contents {
	c := contents{}
	switch obj := obj.(type) {
	case *corev1.Secret:
		maps.Copy(c, obj.Data)
	case *corev1.ConfigMap:
		maps.Copy(c, obj.BinaryData)
		for key, value := range obj.Data {
			c[key] = []byte(value)
		}
	default:
		return nil
	}
	return c
}

// watches keeps one watch on each object for as long as a Pod uses it. A node may not watch more
// than one object in a request.
type watches struct {
	client kubernetes.Interface

	mu   sync.Mutex // taken before the mu of any watched
	open map[objectKey]*watched
}

// watched is the latest state of one object.
type watched struct {
	key  objectKey
	stop context.CancelFunc

	fetched chan struct{} // closed once data or err is first set
	err     error

	mu          sync.Mutex
	data        contents
	subscribers map[chan struct{}]bool
}

// acquire has changed signalled whenever the object changes, until release.
func (ws *watches) acquire(ctx context.Context, key objectKey, changed chan struct{}) *watched {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w := ws.open[key]
	if w == nil {
		w = &watched{key: key, fetched: make(chan struct{}), subscribers: map[chan struct{}]bool{}}
		ctx, w.stop = context.WithCancel(context.WithoutCancel(ctx))
		ws.open[key] = w
		go ws.run(ctx, w)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.subscribers[changed] = true
	return w
}

func (ws *watches) release(w *watched, changed chan struct{}) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w.mu.Lock()
	defer w.mu.Unlock()
	if delete(w.subscribers, changed); len(w.subscribers) == 0 {
		ws.forget(w)
	}
}

// forget stops w, so that the next Pod starts afresh. The caller holds mu.
func (ws *watches) forget(w *watched) {
	w.stop()
	if ws.open[w.key] == w {
		delete(ws.open, w.key)
	}
}

// run fetches the object before it watches it, because a Pod is waiting, and a Reflector would
// wait a second after an early refusal.
func (ws *watches) run(ctx context.Context, w *watched) {
	core, key := ws.client.CoreV1().RESTClient(), w.key
	obj, err := podenv.OnceAllowed(ctx, apierrors.IsForbidden, func() (runtime.Object, error) {
		return core.Get().Namespace(key.namespace).Resource(key.kind.resource).Name(key.name).Timeout(requestTimeout).Do(ctx).Get()
	})
	if err != nil && !apierrors.IsNotFound(err) {
		ws.mu.Lock()
		defer ws.mu.Unlock()
		ws.forget(w)
		w.err = fmt.Errorf("reading %s: %w", key, err)
		close(w.fetched)
		return
	}
	w.data = contentsOf(obj)
	close(w.fetched)
	source := cache.NewListWatchFromClient(core, key.kind.resource, key.namespace, fields.OneTermEqualSelector(metav1.ObjectNameField, key.name))
	cache.NewReflector(source, key.kind.example, cache.NewUndeltaStore(w.update, cache.MetaNamespaceKeyFunc), 0).RunWithContext(ctx)
}

func (w *watched) wait(ctx context.Context) error {
	select {
	case <-w.fetched:
		return w.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (w *watched) contents() contents {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.data
}

// update is given the object, or none if it does not exist.
func (w *watched) update(objects []any) {
	var data contents
	if len(objects) > 0 {
		data = contentsOf(objects[0])
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if reflect.DeepEqual(data, w.data) {
		return
	}
	w.data = data
	for changed := range w.subscribers {
		signal(changed)
	}
}
