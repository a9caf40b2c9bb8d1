package manifest

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// FuzzRead checks that whatever is read is JSON, and reads the same again.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		one, "\ufeff" + one + "---\r\n---\r\n" + one, one + "a: &a [1, {b: 2.0}]\nc: *a\nd: {<<: {x: y}}\n",
		`{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "A", "face": "\ud83d\ude00"}]}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		objects, _ := Read(strings.NewReader(text))
		for _, obj := range objects {
			encoded, err := json.Marshal(obj.DeepCopy().Object) // The copy panics at a type that is not JSON's.
			if err != nil {
				t.Fatal(err)
			}
			if again, err := Read(bytes.NewReader(encoded)); err != nil || len(again) != 1 || !reflect.DeepEqual(again[0], obj) {
				t.Errorf("%s reads as %v and %v", encoded, again, err)
			}
		}
	})
}

// FuzzValues checks that a value means what it does to Kubernetes' own reader.
func FuzzValues(f *testing.F) {
	for _, seed := range []string{
		"[1.0, 1e3, -0.0, 0.5, 1e30, 0x1F, 0o17, 017, 1_000, 18446744073709551615, yes, ~, 2027-01-02]",
		"{1: a, 1.5: b, true: c}", "!!binary /w==", "!!timestamp 2027-01-02", ".inf", "{~: a}", "{1: a, '1': b}",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		text := "apiVersion: v1\nkind: A\nvalue: " + value
		got, err := Read(strings.NewReader(text))
		if err != nil || len(got) != 1 || strings.Contains(text, "items") {
			return
		}
		var want map[string]any
		if err := yaml.Unmarshal([]byte(text), &want); err != nil || !reflect.DeepEqual(got[0].Object, want) {
			t.Errorf("got %#v, want %#v and %v", got[0].Object, want, err)
		}
	})
}
