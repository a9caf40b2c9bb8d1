package xrd

import (
	"slices"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"

	"paddock.dev/paddock/internal/compose/fieldpath"
	"paddock.dev/paddock/internal/compose/transform"
)

// Conform prunes and defaults an object as the API server would, and returns the unknown fields
// that it dropped. The server's own code for this would bring CEL into every paddock command.
func Conform(obj map[string]any, crd *extv1.CustomResourceDefinition) (dropped []string) {
	conform(obj, Schema(crd), nil, &dropped)
	slices.Sort(dropped)
	return dropped
}

func conform(value any, schema *extv1.JSONSchemaProps, at fieldpath.Path, dropped *[]string) {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			if schema.Items != nil && schema.Items.Schema != nil {
				conform(item, schema.Items.Schema, append(at, i), dropped)
			}
		}
	case map[string]any:
		for key, property := range schema.Properties {
			child, present := value[key]
			if present && (child != nil || property.Nullable) {
				continue
			}
			delete(value, key)
			if property.Default != nil {
				value[key] = transform.Value(*property.Default)
			}
		}
		for key, child := range value {
			switch property, known := schema.Properties[key]; {
			case (at == nil || schema.XEmbeddedResource) && slices.Contains([]string{"apiVersion", "kind", "metadata"}, key):
			case known:
				conform(child, &property, append(at, key), dropped)
			case schema.AdditionalProperties != nil && schema.AdditionalProperties.Schema != nil:
				conform(child, schema.AdditionalProperties.Schema, append(at, key), dropped)
			case schema.AdditionalProperties == nil && !ptr.Deref(schema.XPreserveUnknownFields, false):
				delete(value, key)
				*dropped = append(*dropped, append(at, key).String())
			}
		}
	}
}
