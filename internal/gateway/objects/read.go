package objects

import (
	"context"
	"io"
	"net/http"

	"k8s.io/client-go/rest"

	"paddock.dev/paddock/internal/gateway/cluster"
)

// Get returns the live object that a text names, as JSON.
func Get(ctx context.Context, c *cluster.Client, text io.Reader, namespace string) ([]byte, error) {
	obj, err := only(Parse(text, namespace))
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
