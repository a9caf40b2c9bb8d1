package transform

import (
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
)

// FuzzTransform checks that any transform of any value yields JSON of a bounded size, and leaves
// its input alone.
func FuzzTransform(f *testing.F) {
	for i, c := range cases {
		spec, _ := yaml.YAMLToJSON([]byte(c.spec))
		f.Add(spec, []byte([]string{`"1Gi"`, `9223372036854775807`, `[1.5, {"a": null}]`, `"1e308"`, `1e308`}[i%5]))
	}
	f.Fuzz(func(t *testing.T, spec, input []byte) {
		var transform xpv1.Transform
		var value any
		if json.Unmarshal(spec, &transform) != nil || json.Unmarshal(input, &value) != nil {
			return
		}
		apply, err := Compile(transform, field.NewPath("t"))
		if err != nil {
			return
		}
		before := runtime.DeepCopyJSONValue(value)
		result, err := apply(value)
		if !reflect.DeepEqual(value, before) {
			t.Errorf("the input became %v", value)
		}
		if err != nil {
			return
		}
		// The copy panics at a type that is not JSON's.
		if _, err := json.Marshal(runtime.DeepCopyJSONValue(result)); err != nil || Size(result, 0) > maxText {
			t.Errorf("the result has %d bytes, and %v", Size(result, 0), err)
		}
	})
}
