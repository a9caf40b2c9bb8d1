package fakeapi

import (
	"context"
	"encoding/json"
	"reflect"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"paddock.dev/paddock/internal/kube"
)

// Live is like a manager's API reader.
func (s *Sim) Live() client.Reader {
	return reader(func(key) store {
		s.Meanwhile()
		return s.stored
	})
}

// Cache is like a manager's cache. It may move on between any two reads.
func (s *Sim) Cache() client.Reader {
	return reader(func(key) store {
		if s.IntN(4) == 0 {
			s.syncSome()
		}
		return s.cached
	})
}

// Client is like a manager's client: it reads from the cache, once that shows its own writes.
func (s *Sim) Client() client.Client {
	return &simClient{sim: s, reads: func(k key) store {
		for written, upTo := range s.written {
			if written.kind == k.kind && (k.name == "" || k.name == written.name) {
				s.sync(k.kind, upTo)
			}
		}
		return s.Cache().(reader)(k)
	}}
}

// reader returns where to look for an object, or for a whole kind if the name is empty.
type reader func(key) store

func (r reader) Get(_ context.Context, name client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	k := key{reflect.TypeOf(obj), name.Name}
	found := r(k)[k]
	if found == nil {
		return apierrors.NewNotFound(schema.GroupResource{}, name.Name)
	}
	copyInto(obj, found)
	return nil
}

// List takes any field selector to be the UID of the objects' controller.
func (r reader) List(_ context.Context, list client.ObjectList, opts ...client.ListOption) error {
	selector := (&client.ListOptions{}).ApplyOptions(opts).FieldSelector
	kind := reflect.PointerTo(reflect.ValueOf(list).Elem().FieldByName("Items").Type().Elem())
	var items []runtime.Object
	for _, obj := range r(key{kind: kind}).sorted(kind) {
		if owner := metav1.GetControllerOf(obj); selector == nil || owner != nil && string(owner.UID) == selector.Requirements()[0].Value {
			items = append(items, obj.DeepCopyObject())
		}
	}
	return meta.SetList(list, items)
}

// simClient has the calls that the controllers make. Any other panics.
type simClient struct {
	client.Client
	sim   *Sim
	reads reader
}

func (c *simClient) Scheme() *runtime.Scheme { return kube.Scheme }

func (c *simClient) Get(ctx context.Context, name client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return c.reads.Get(ctx, name, obj, opts...)
}

func (c *simClient) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return c.reads.List(ctx, list, opts...)
}

func (c *simClient) Create(_ context.Context, obj client.Object, _ ...client.CreateOption) error {
	return c.sim.send(obj, func(sent client.Object) error {
		if c.sim.stored[keyOf(sent)] != nil {
			return apierrors.NewAlreadyExists(schema.GroupResource{}, sent.GetName())
		}
		c.sim.Put(sent)
		return nil
	})
}

func (c *simClient) Patch(_ context.Context, obj client.Object, patch client.Patch, _ ...client.PatchOption) error {
	data, err := patch.Data(obj)
	if err != nil {
		return err
	}
	return c.sim.send(obj, func(sent client.Object) error {
		stored, err := c.sim.current(sent, "", "")
		if err != nil {
			return err
		}
		merged, err := json.Marshal(stored)
		if err == nil {
			merged, err = jsonpatch.MergePatch(merged, data)
		}
		if err != nil {
			return err
		}
		reflect.ValueOf(sent).Elem().SetZero()
		if err := json.Unmarshal(merged, sent); err != nil {
			return err
		}
		return c.sim.update(sent)
	})
}

func (c *simClient) Delete(_ context.Context, obj client.Object, opts ...client.DeleteOption) error {
	only := ptr.Deref((&client.DeleteOptions{}).ApplyOptions(opts).Preconditions, metav1.Preconditions{})
	return c.sim.send(obj, func(sent client.Object) error {
		_, err := c.sim.current(sent, ptr.Deref(only.ResourceVersion, ""), ptr.Deref(only.UID, ""))
		if err == nil {
			c.sim.Remove(sent)
		}
		return err
	})
}

func (c *simClient) Status() client.SubResourceWriter { return statusWriter{sim: c.sim} }

type statusWriter struct {
	client.SubResourceWriter
	sim *Sim
}

func (w statusWriter) Update(_ context.Context, obj client.Object, _ ...client.SubResourceUpdateOption) error {
	return w.sim.send(obj, w.sim.update)
}

func (s *Sim) update(obj client.Object) error {
	_, err := s.current(obj, obj.GetResourceVersion(), obj.GetUID())
	if err == nil {
		s.Put(obj)
	}
	return err
}
