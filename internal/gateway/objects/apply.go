package objects

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"paddock.dev/paddock/internal/gateway/cluster"
)

// crdTimeout is how long a CRD has to start serving its kind.
const crdTimeout = 30 * time.Second

// Apply creates or updates objects by server-side apply, and stops at the first failure. Either way
// it returns those that were applied, in their given order and without a namespace that they cannot have.
func Apply(ctx context.Context, c *cluster.Client, all []Object) ([]Object, error) {
	a := &applier{client: c, defined: definitions(all), resources: map[schema.GroupVersionKind]cluster.Resource{}}
	for _, obj := range all {
		if err := a.check(ctx, obj); err != nil {
			return nil, about(obj, err)
		}
	}
	var err error
	for _, step := range steps(order(all)) {
		if err = a.run(ctx, step); err != nil {
			break
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(obj Object) bool {
		_, applied := a.applied.Load(obj)
		return !applied
	}), err
}

type applier struct {
	client    *cluster.Client
	defined   map[schema.GroupVersionKind]Object
	resources map[schema.GroupVersionKind]cluster.Resource
	applied   sync.Map
}

// check finds the faults that can be known before anything is written.
func (a *applier) check(ctx context.Context, obj Object) error {
	if err := checkSecret(obj); err != nil || a.defined[obj.GroupVersionKind()] != nil {
		return err
	}
	return a.locate(ctx, obj)
}

// locate finds an object's resource, and drops the object's namespace if the kind has none.
func (a *applier) locate(ctx context.Context, obj Object) (err error) {
	kind := obj.GroupVersionKind()
	resource, known := a.resources[kind]
	switch {
	case known:
	case a.defined[kind] != nil:
		resource, err = a.awaitKind(ctx, kind)
	default:
		resource, err = a.client.Resolve(ctx, kind)
	}
	if err != nil {
		return err
	}
	a.resources[kind] = resource
	obj.SetNamespace(resource.Scope(obj.GetNamespace()))
	return nil
}

// awaitKind polls, since discovery lags a CRD's Established condition and cannot be watched.
func (a *applier) awaitKind(ctx context.Context, kind schema.GroupVersionKind) (resource cluster.Resource, err error) {
	err = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, crdTimeout, true, func(ctx context.Context) (bool, error) {
		resource, err = a.client.Discover(ctx, kind)
		if meta.IsNoMatchError(err) {
			return false, nil
		}
		return true, err
	})
	if err != nil {
		return resource, fmt.Errorf("waiting for CustomResourceDefinition %q to be served: %w", a.defined[kind].GetName(), err)
	}
	return resource, nil
}

// run applies the objects of one step.
func (a *applier) run(ctx context.Context, step []Object) error {
	for _, obj := range step {
		if err := a.locate(ctx, obj); err != nil {
			return about(obj, err)
		}
	}
	return writeInParallel(step, func(obj Object) error {
		if err := a.write(ctx, obj); err != nil {
			return about(obj, redact(obj, err))
		}
		a.applied.Store(obj, nil)
		return nil
	})
}

func (a *applier) write(ctx context.Context, obj Object) error {
	obj.SetManagedFields(nil) // An exported object has them, and apply refuses them.
	body, err := obj.MarshalJSON()
	if err != nil {
		return err
	}
	err = request(a.client, http.MethodPatch, a.resources[obj.GroupVersionKind()], obj).Name(obj.GetName()).
		SetHeader("Content-Type", string(types.ApplyYAMLPatchType)).
		SetHeader("Accept", runtime.ContentTypeProtobuf+", "+runtime.ContentTypeJSON). // The cheaper reply to make.
		Param("fieldManager", cluster.FieldManager).Param("force", "true").
		// Apply refuses unknown fields anyway. This saves a second parse for repeated keys, and the body has none.
		Param("fieldValidation", metav1.FieldValidationIgnore).
		Body(body).Do(ctx).Error()
	// An object that does not fit the schema gets a bare 500. Only the message tells it from a failure of the API server.
	if err != nil && strings.Contains(err.Error(), "failed to create typed patch object") {
		return badRequest("%v", err)
	}
	return err
}

// Delete deletes objects and what they own, in the reverse of Apply's order. An object that is
// gone is no failure. Nor is one whose kind the cluster does not serve: those are returned.
func Delete(ctx context.Context, c *cluster.Client, all []Object) (unserved []Object, err error) {
	for _, obj := range slices.Backward(order(all)) {
		resource, err := c.Resolve(ctx, obj.GroupVersionKind())
		if meta.IsNoMatchError(err) {
			unserved = append(unserved, obj)
			continue
		}
		if err == nil {
			// Without a policy, a Job leaves its Pods behind.
			options := &metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
			err = request(c, http.MethodDelete, resource, obj).Name(obj.GetName()).Body(options).Do(ctx).Error()
		}
		if client.IgnoreNotFound(err) != nil {
			return nil, about(obj, err)
		}
	}
	return unserved, nil
}

// Get returns the live object that a text names, as JSON.
func Get(ctx context.Context, c *cluster.Client, text io.Reader) ([]byte, error) {
	obj, err := only(Parse(text, metav1.NamespaceDefault))
	if err != nil {
		return nil, err
	}
	resource, err := c.Resolve(ctx, obj.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	return cluster.Body(ctx, request(c, http.MethodGet, resource, obj).Name(obj.GetName()))
}

// List returns the objects of a text's kind as a list in JSON: those in its namespace, if it has one.
func List(ctx context.Context, c *cluster.Client, text io.Reader) ([]byte, error) {
	obj, err := only(read(text))
	if err != nil {
		return nil, err
	}
	resource, err := c.Resolve(ctx, obj.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	return cluster.Body(ctx, request(c, http.MethodGet, resource, obj))
}

func only(all []Object, err error) (Object, error) {
	switch {
	case err != nil:
		return nil, err
	case len(all) > 1:
		return nil, badRequest("the text holds %d objects, and may hold only one", len(all))
	}
	return all[0], nil
}

func request(c *cluster.Client, method string, resource cluster.Resource, obj Object) *rest.Request {
	return c.Request(method, resource.GroupVersionResource, resource.Scope(obj.GetNamespace()))
}
