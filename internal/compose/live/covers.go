package live

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"paddock.dev/paddock/internal/compose/fieldpath"
)

// covers reports whether have holds all of want, apart from a set of fields in the form of
// managedFields. A wrong "no", as for a quantity that the server respelled, costs one idle apply.
func covers(have, want any, except map[string]any) bool {
	switch want := want.(type) {
	case map[string]any:
		have, _ := have.(map[string]any)
		for key, value := range want {
			nested, excepted := except["f:"+key].(map[string]any)
			if (!excepted || len(nested) > 0) && !covers(have[key], value, nested) {
				return false
			}
		}
		return true
	case []any:
		have, _ := have.([]any)
		return slices.EqualFunc(have, want, func(a, b any) bool { return covers(a, b, nil) })
	}
	// Built-in kinds leave out most zero values.
	return have == want || have == nil && reflect.ValueOf(want).IsZero()
}

// updatedFields returns the fields that Update has written. Were Apply to restore them, a claim
// and a patch to its composite's spec would undo each other for ever.
func updatedFields(obj *unstructured.Unstructured) map[string]any {
	value, _, _ := fieldpath.Path{"metadata", "managedFields"}.Get(obj.Object)
	entries, _ := value.([]any)
	i := slices.IndexFunc(entries, isUpdate)
	if i < 0 {
		return nil
	}
	fields, _ := entries[i].(map[string]any)["fieldsV1"].(map[string]any)
	return fields
}

func isUpdate(entry any) bool {
	fields, _ := entry.(map[string]any)
	return fields["manager"] == updateManager && fields["subresource"] == nil
}
