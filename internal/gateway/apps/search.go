package apps

import (
	"context"
	"encoding/json"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"paddock.dev/paddock/internal/gateway/cluster"
)

// finder returns an app's objects of one resource.
type finder func(context.Context, schema.GroupVersionResource) ([]metav1.Object, error)

// namesake finds the object with the app's name.
func (a App) namesake(ctx context.Context, resource schema.GroupVersionResource) ([]metav1.Object, error) {
	var obj metav1.PartialObjectMetadata
	if err := metadata(ctx, a.client.Request(http.MethodGet, resource, a.key.Namespace).Name(a.key.Name), "PartialObjectMetadata", &obj); err != nil {
		return nil, err
	}
	return []metav1.Object{&obj}, nil
}

// where finds the objects in the app's namespace for which belongs is true.
func (a App) where(belongs func(metav1.Object) bool) finder {
	return func(ctx context.Context, resource schema.GroupVersionResource) (found []metav1.Object, err error) {
		var list metav1.PartialObjectMetadataList
		err = metadata(ctx, a.client.Request(http.MethodGet, resource, a.key.Namespace), "PartialObjectMetadataList", &list)
		for i := range list.Items {
			if belongs(&list.Items[i]) {
				found = append(found, &list.Items[i])
			}
		}
		return found, err
	}
}

// scaling finds the autoscalers of the app's workloads.
func (a App) scaling(ctx context.Context, _ schema.GroupVersionResource) (found []metav1.Object, err error) {
	live, err := a.autoscalers(ctx, Either)
	for i := range live {
		found = append(found, &live[i])
	}
	return found, err
}

func metadata(ctx context.Context, request *rest.Request, as string, into any) error {
	body, err := cluster.Body(ctx, request.SetHeader("Accept", "application/json;g=meta.k8s.io;v=v1;as="+as))
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}
