package e2b

import (
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"paddock.dev/paddock/internal/server/e2b/api"
)

// FuzzPages follows the tokens from any first one, and must see the rest of the list exactly once.
func FuzzPages(f *testing.F) {
	f.Add("limit=2&order=asc", "a b.c d-e a1", int64(-5))
	f.Add("limit=1&nextToken=MCBi", "a b c", int64(0))
	f.Add("limit=1001&nextToken=%", "a", int64(1)<<62)
	f.Fuzz(func(t *testing.T, rawQuery, names string, step int64) {
		query, _ := url.ParseQuery(rawQuery)
		p, err := readPaging(query)
		if err != nil {
			if api.ErrorOf(err).Code != 400 {
				t.Fatal(err)
			}
			return
		}
		var entries []entry[string]
		for i, name := range slices.Compact(slices.Sorted(strings.FieldsSeq(names))) {
			if len(validation.IsDNS1123Subdomain(name)) == 0 {
				entries = append(entries, entry[string]{position{step * int64(i%3), name}, name})
			}
		}
		keep := func(name string) (string, bool) { return name, true }
		want, _ := page(paging{size: len(entries), sign: p.sign, after: p.after}, slices.Clone(entries), keep)
		var got []string
		for more := true; more && len(got) <= len(want); {
			views, next := page(p, slices.Clone(entries), keep)
			got, more = append(got, views...), next != ""
			query.Set("nextToken", next)
			if p, err = readPaging(query); err != nil {
				t.Fatal(err)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

// FuzzMetadataFilter checks that a pair, escaped twice as the SDKs do, comes out as it went in.
func FuzzMetadataFilter(f *testing.F) {
	f.Add("a b+c", "x=y&z;%2F")
	f.Fuzz(func(t *testing.T, key, value string) {
		got, err := readMetadata(url.Values{url.PathEscape(key): {url.PathEscape(value)}}.Encode())
		if err != nil || !maps.Equal(got, map[string]string{key: value}) {
			t.Errorf("got %q and %v", got, err)
		}
	})
}
