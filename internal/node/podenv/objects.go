package podenv

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"paddock.dev/paddock/internal/kube"
)

const (
	configMap = "ConfigMap"
	secret    = "Secret"

	parallelReads = 8
)

type object struct{ kind, name string }

func (o object) String() string { return fmt.Sprintf("%s %q", o.kind, o.name) }

// A reference is to an object, or to one key of it. The zero value refers to nothing.
type reference struct {
	object
	key      string
	optional bool
}

func wholeReference(from corev1.EnvFromSource) reference {
	if r := from.ConfigMapRef; r != nil {
		return reference{object: object{configMap, r.Name}, optional: ptr.Deref(r.Optional, false)}
	}
	if r := from.SecretRef; r != nil {
		return reference{object: object{secret, r.Name}, optional: ptr.Deref(r.Optional, false)}
	}
	return reference{}
}

func keyReference(from *corev1.EnvVarSource) reference {
	if r := from.ConfigMapKeyRef; r != nil {
		return reference{object{configMap, r.Name}, r.Key, ptr.Deref(r.Optional, false)}
	}
	if r := from.SecretKeyRef; r != nil {
		return reference{object{secret, r.Name}, r.Key, ptr.Deref(r.Optional, false)}
	}
	return reference{}
}

// objects holds the data of the ConfigMaps and Secrets that exist.
type objects map[object]map[string]string

func (o objects) data(ref reference) (map[string]string, error) {
	data, exists := o[ref.object]
	if !exists && !ref.optional {
		return nil, fmt.Errorf("%s not found", ref.object)
	}
	return data, nil
}

func (o objects) value(ref reference) (value string, ok bool, err error) {
	data, err := o.data(ref)
	if err != nil {
		return "", false, err
	}
	value, ok = data[ref.key]
	if !ok && !ref.optional {
		return "", false, fmt.Errorf("%s has no key %q", ref.object, ref.key)
	}
	return value, ok, nil
}

func fetch(ctx context.Context, reader client.Reader, namespace string, c *corev1.Container) (objects, error) {
	wanted := sets.New[object]()
	for _, from := range c.EnvFrom {
		wanted.Insert(wholeReference(from).object)
	}
	for _, v := range c.Env {
		if v.ValueFrom != nil {
			wanted.Insert(keyReference(v.ValueFrom).object)
		}
	}
	wanted.Delete(object{})

	var mu sync.Mutex
	found := objects{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReads)
	for o := range wanted {
		group.Go(func() error {
			data, err := OnceAllowed(ctx, apierrors.IsForbidden, func() (map[string]string, error) {
				return read(ctx, reader, namespace, o)
			})
			if apierrors.IsNotFound(err) {
				return nil
			}
			if err != nil {
				return fmt.Errorf("reading %s: %w", o, err)
			}
			mu.Lock()
			defer mu.Unlock()
			found[o] = data
			return nil
		})
	}
	return found, group.Wait()
}

func read(ctx context.Context, reader client.Reader, namespace string, o object) (map[string]string, error) {
	key := client.ObjectKey{Namespace: namespace, Name: o.name}
	if o.kind == configMap {
		var cm corev1.ConfigMap
		err := reader.Get(ctx, key, &cm)
		return cm.Data, err
	}
	var s corev1.Secret
	err := reader.Get(ctx, key, &s)
	data := make(map[string]string, len(s.Data))
	for k, v := range s.Data {
		data[k] = string(v)
	}
	return data, err
}

// OnceAllowed makes a request on a Pod's behalf, and repeats it for about two seconds while its
// error is early. The API server lets a node have what a Pod refers to only once its own caches
// show the Pod on that node, which can be a moment after the node has seen it.
func OnceAllowed[T any](ctx context.Context, early func(error) bool, request func() (T, error)) (result T, err error) {
	err = kube.Retry(ctx, wait.Backoff{Duration: time.Millisecond, Factor: 2, Steps: 12}, early, func(context.Context) (err error) {
		result, err = request()
		return err
	})
	return result, err
}
