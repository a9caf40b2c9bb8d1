package cli

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const pageSize = 500

// each visits every object of a list's kind, fetching a page at a time.
func (c *cluster) each(ctx context.Context, empty client.ObjectList, visit func(client.Object), opts ...client.ListOption) error {
	paging := (&client.ListOptions{Limit: pageSize}).ApplyOptions(opts)
	for {
		page := empty.DeepCopyObject().(client.ObjectList)
		if err := c.List(ctx, page, paging); err != nil {
			return err
		}
		err := meta.EachListItem(page, func(obj runtime.Object) error {
			visit(obj.(client.Object))
			return nil
		})
		if paging.Continue = page.GetContinue(); err != nil || paging.Continue == "" {
			return err
		}
	}
}

// object returns an object that has only its name.
func (c *cluster) object(r ref) client.Object {
	obj := r.kind.empty.DeepCopyObject().(client.Object)
	obj.SetNamespace(c.namespace)
	obj.SetName(r.name)
	return obj
}

// result returns the object to print for r. It asks the server only if the format needs that.
func (c *cluster) result(ctx context.Context, out *output, r ref) (client.Object, error) {
	obj := c.object(r)
	if !out.needsObject() {
		return obj, nil
	}
	return obj, c.Get(ctx, c.key(r.name), obj)
}

// metadataList is an empty list that fetches only the metadata of a kind.
func metadataList(gvk schema.GroupVersionKind) client.ObjectList {
	return &metav1.PartialObjectMetadataList{APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind + "List"}
}
