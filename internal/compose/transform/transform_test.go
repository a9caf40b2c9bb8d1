package transform

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/yaml"
	"pgregory.net/rapid"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
)

func run(t rapid.TB, value any, specs ...string) (_ any, err error) {
	t.Helper()
	for _, text := range specs {
		var spec xpv1.Transform
		if err := yaml.UnmarshalStrict([]byte(text), &spec); err != nil {
			t.Fatal(err)
		}
		f, err := Compile(spec, field.NewPath("t"))
		if err != nil {
			t.Fatal(err)
		}
		if value, err = f(value); err != nil {
			return nil, err
		}
	}
	return value, nil
}

func of(kind, fields string) string { return fmt.Sprintf("{type: %s, %[1]s: {%s}}", kind, fields) }
func to(kind string) string         { return of("convert", "toType: "+kind) }
func conv(name string) string       { return of("string", "type: Convert, convert: "+name) }

type fails struct{}

var cases = []struct {
	spec     string
	in, want any
}{
	{of("map", "a: {b: 1}"), "a", map[string]any{"b": int64(1)}},
	{of("map", "a: b"), "c", fails{}},
	{of("map", "a: b"), nil, fails{}},
	{of("match", "patterns: [{literal: b, result: 1}, {type: regexp, regexp: b, result: 2}]"), "abc", int64(2)},
	{of("match", "patterns: [{literal: b, result: 1}]"), "a", nil},
	{of("match", "fallbackValue: x"), "a", "x"},
	{of("match", "fallbackTo: Input"), "a", "a"},
	{of("math", "multiply: 3"), int64(2), int64(6)},
	{of("math", "multiply: 3"), 0.5, 1.5},
	{of("math", "multiply: -1"), int64(math.MinInt64), fails{}},
	{of("math", "multiply: 3"), "2", fails{}},
	{of("math", "type: ClampMin, clampMin: 3"), int64(2), int64(3)},
	{of("math", "type: ClampMax, clampMax: 3"), 3.5, 3.0},
	{of("string", "fmt: '%dGi'"), int64(2), "2Gi"},
	{of("string", "fmt: '%03d%%99999999'"), int64(2), "002%99999999"},
	{of("string", "fmt: '%d'"), "a", "%!d(string=a)"},
	{of("string", "type: TrimPrefix, trim: a"), "aaba", "aba"},
	{of("string", "type: TrimSuffix, trim: a"), "aaba", "aab"},
	{of("string", "type: Replace, replace: {search: a, replace: ''}"), "aaba", "b"},
	{of("string", "type: Regexp, regexp: {match: 'a(b+)', group: 1}"), "xabb", "bb"},
	{of("string", "type: Regexp, regexp: {match: a}"), "b", fails{}},
	{of("string", "type: Join, join: {separator: ' → '}"), []any{"a", int64(1)}, "a → 1"},
	{conv("ToUpper"), true, "TRUE"},
	{conv("ToLower"), "É", "é"},
	{conv("ToJson"), "a", `"a"`},
	{conv("FromBase64"), "!", fails{}},
	{conv("ToSha1"), "abc", "a9993e364706816aba3e25717850c26c9cd0d89d"},
	{conv("ToSha256"), map[string]any{}, "44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a"},
	{conv("ToAdler32"), "Wikipedia", "300286872"},
	{to("int"), -2.9, int64(-2)},
	{to("int"), 1e19, fails{}},
	{to("int64"), true, int64(1)},
	{to("bool"), int64(2), false},
	{to("bool"), "T", true},
	{to("string"), 1e21, "1000000000000000000000"},
	{to("string"), nil, fails{}},
	{to("float64"), "NaN", fails{}},
	{to("float64, format: quantity"), "1.5Ki", 1536.0},
	{to("float64, format: quantity"), "300m", 0.3},
	{to("array, format: json"), "[1]", []any{int64(1)}},
	{to("object, format: json"), "[1]", fails{}},
}

func TestTransforms(t *testing.T) {
	for _, c := range cases {
		got, err := run(t, c.in, c.spec)
		if err != nil {
			got = fails{}
		}
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s of %#v: got %#v, %v, want %#v", c.spec, c.in, got, err, c.want)
		}
	}
}

func TestLongResultsAreRefused(t *testing.T) {
	items, long := make([]any, 1<<16), strings.Repeat("a", 1<<16)
	for name, c := range map[string]struct {
		in    any
		specs []string
	}{
		"doubling":    {"a", slices.Repeat([]string{of("string", "fmt: '%[1]s%[1]s'")}, 64)},
		"escaping":    {`"`, slices.Repeat([]string{conv("ToJson")}, 64)},
		"widths":      {items, []string{of("string", "fmt: '%999999v'")}},
		"given width": {int64(999999), []string{of("string", "fmt: '"+strings.Repeat("%[1]*[1]d", 1000)+"'")}},
		"replacing":   {long, []string{of("string", "type: Replace, replace: {search: '', replace: "+long+"}")}},
		"joining":     {items, []string{of("string", "type: Join, join: {separator: "+long+"}")}},
	} {
		if _, err := run(t, c.in, c.specs...); !errors.Is(err, errTooLong) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestRoundTrips(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		check := func(value any, specs ...string) {
			if got, err := run(t, value, specs...); err != nil || !reflect.DeepEqual(got, value) {
				t.Fatalf("%v of %#v: got %#v, %v", specs, value, got, err)
			}
		}
		text, integer := rapid.String().Draw(t, "text"), rapid.Int64().Draw(t, "integer")
		check(integer, to("string"), to("int"))
		check(rapid.Float64Range(-1e300, 1e300).Draw(t, "float"), to("string"), to("float64"))
		check(rapid.Bool().Draw(t, "bool"), to("float64"), to("int"), to("bool"))
		check(text, conv("ToBase64"), conv("FromBase64"))
		check(text, of("string", "fmt: 'é%s'"), of("string", "type: TrimPrefix, trim: é"))
		check([]any{text, integer, nil}, conv("ToJson"), to("array, format: json"))
	})
}

func TestEveryResultIsJSON(t *testing.T) {
	values := rapid.OneOf(rapid.String().AsAny(), rapid.Int64().AsAny(), rapid.Float64Range(-math.MaxFloat64, math.MaxFloat64).AsAny(),
		rapid.SampledFrom([]any{nil, true, "Inf", "1e999", "1e-999999999", []any{nil}, map[string]any{"a": nil}}))
	rapid.Check(t, func(t *rapid.T) {
		value := values.Draw(t, "value")
		for _, c := range cases {
			if got, err := run(t, value, c.spec); err == nil {
				if _, err := Bytes(got); err != nil {
					t.Fatalf("%s of %#v: %v", c.spec, value, err)
				}
			}
		}
	})
}
