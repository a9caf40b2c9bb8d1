package objects

import (
	"context"
	"fmt"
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

	"paddock.dev/paddock/internal/gateway/cluster"
)

// definitionPatience is how long a CRD has to start serving its kind.
const definitionPatience = 30 * time.Second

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
	err = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, definitionPatience, true, func(ctx context.Context) (bool, error) {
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
	return overlap(step, func(obj Object) error {
		if err := a.write(ctx, obj); err != nil {
			return about(obj, conceal(obj, err))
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
		// Apply refuses unknown fields anyway. This spares a second parse for repeated keys, and the body has none.
		Param("fieldValidation", metav1.FieldValidationIgnore).
		Body(body).Do(ctx).Error()
	// The API server calls it an error of its own when an object does not fit the schema.
	if err != nil && strings.Contains(err.Error(), "failed to create typed patch object") {
		return badRequest("%v", err)
	}
	return err
}
