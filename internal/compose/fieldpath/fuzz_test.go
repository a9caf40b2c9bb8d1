package fieldpath

import (
	"reflect"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
)

// FuzzPath checks that a path survives printing, that what is set is read back, and that a failed
// write changes nothing.
func FuzzPath(f *testing.F) {
	for _, path := range []string{"a.b[0].c", "a[x.y/z]", "a.b[*].c", `['']."0"`, "a.b[1024]", "a.b[1025]", "a.b.c", "a[", "a..b"} {
		f.Add(path, `{"a": {"b": [{"c": 1}, null]}}`)
	}
	f.Fuzz(func(t *testing.T, text, document string) {
		path, err := Parse(text)
		var root map[string]any
		if err != nil || json.Unmarshal([]byte(document), &root) != nil || root == nil {
			return
		}
		if again, err := Parse(path.String()); err != nil || !slices.Equal(again, path) {
			t.Fatalf("%#v is printed as %s, which reads as %#v and %v", path, path, again, err)
		}
		matches, _ := path.Expand(root)
		for _, match := range matches {
			before := runtime.DeepCopyJSON(root)
			if match.Set(root, "written") != nil {
				if !reflect.DeepEqual(root, before) {
					t.Fatalf("a failed write of %s left %v", match, root)
				}
			} else if got := match.Text(root); got != "written" {
				t.Fatalf("%s reads back as %q", match, got)
			}
		}
	})
}
