package fieldpath

import (
	"reflect"
	"regexp"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]Path{
		"a.b[0].c": {"a", "b", 0, "c"}, "a[x.y/z]": {"a", "x.y/z"}, `a['b']["0"]`: {"a", "b", "0"},
		"a.0": {"a", "0"}, "a[-1]": {"a", "-1"}, "a[*][1]": {"a", Wildcard{}, 1}, "[a.b].c": {"a.b", "c"},
		"": nil, ".a": nil, "a.": nil, "a..b": nil, "a[]": nil, "a.[b]": nil, "a[b": nil, "a]": nil, "a[[b]]": nil, "a[b]c": nil,
	} {
		if got, err := Parse(text); !reflect.DeepEqual(got, want) || (err != nil) != (want == nil) {
			t.Errorf("%q: got %#v, %v, want %#v", text, got, err, want)
		}
	}
}

func TestGetAndSet(t *testing.T) {
	root := map[string]any{"null": nil, "text": "x", "list": []any{"a"}}
	for text, want := range map[string]string{
		"null": "found", "null.a": "absent", "none": "absent", "list[1]": "absent", "list[0]": "found",
		"text.a": "error", "text[0]": "error", "list.a": "error", "list[*]": "error",
	} {
		path, _ := Parse(text)
		got := "absent"
		if _, found, err := path.Get(root); err != nil {
			got = "error"
		} else if found {
			got = "found"
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
	if err := (Path{"list", 2, "a"}).Set(root, true); err != nil || !reflect.DeepEqual(root["list"], []any{"a", nil, map[string]any{"a": true}}) {
		t.Errorf("got %v, %v", root, err)
	}
	if (Path{"list", MaxIndex}).Set(root, true) != nil || (Path{"list", MaxIndex + 1}).Set(root, true) == nil {
		t.Error("the limit is not MaxIndex")
	}
}

func paths() *rapid.Generator[Path] {
	return rapid.Custom(func(t *rapid.T) Path {
		segment := rapid.SampledFrom([]Segment{"a", "b", "x.y/z", "7", 0, 2})
		return append(Path{rapid.SampledFrom([]string{"a", "b.c"}).Draw(t, "first")}, rapid.SliceOfN(segment, 0, 4).Draw(t, "rest")...)
	})
}

func TestWrittenValuesAreReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		root := map[string]any{}
		for i, path := range rapid.SliceOfN(paths(), 1, 8).Draw(t, "paths") {
			if parsed, err := Parse(path.String()); err != nil || !reflect.DeepEqual(parsed, path) {
				t.Fatalf("%s parses as %v, %v", path, parsed, err)
			}
			before := runtime.DeepCopyJSON(root)
			if err := path.Set(root, int64(i)); err != nil {
				if !reflect.DeepEqual(root, before) {
					t.Fatalf("a failed write of %s changed %v to %v", path, before, root)
				}
			} else if got, found, err := path.Get(root); got != int64(i) || !found || err != nil {
				t.Fatalf("%s: got %v, %v, %v", path, got, found, err)
			}
		}
	})
}

// The admission policy judges paths by this expression.
func TestParseAcceptsTheGrammar(t *testing.T) {
	grammar := regexp.MustCompile(`^([^.\[\]]+|\[[^\[\]]+\])(\.[^.\[\]]+|\[[^\[\]]+\])*$`)
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOfN(rapid.RuneFrom([]rune(`aé0*'.[]`)), 0, 8, -1).Draw(t, "text")
		if _, err := Parse(text); (err == nil) != grammar.MatchString(text) {
			t.Fatalf("%q: got %v", text, err)
		}
	})
}
