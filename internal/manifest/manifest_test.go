package manifest

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

const one = "apiVersion: v1\nday: 2027-01-02\nword: 'no'\nkind: A\nsize: 9007199254740993\ntext: |\n  é\n  b\n"

func TestEveryFormReadsTheSame(t *testing.T) {
	want := map[string]any{"apiVersion": "v1", "kind": "A", "day": "2027-01-02", "word": "no", "size": int64(9007199254740993), "text": "é\nb\n"}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(one)
	if err != nil {
		t.Fatal(err)
	}
	const json = `{"apiVersion": "v1", "kind": "A", "day": "2027-01-02", "word": "no", "size": 9007199254740993, "text": "é\nb\n"}`
	for name, text := range map[string]string{
		"plain":           one,
		"BOM":             "\ufeff---\n" + one,
		"UTF-16":          utf16,
		"CRLF":            strings.ReplaceAll("---\n"+one+"---\n", "\n", "\r\n"),
		"CR":              strings.ReplaceAll("---\n---\n"+one, "\n", "\r"),
		"empty documents": "# a note\n---\n\n--- # another\n" + one + "---\n",
		"JSON":            json,
		"List":            `{"apiVersion": "v1", "kind": "List", "items": [` + json + `]}`,
	} {
		got, err := Read(strings.NewReader(text))
		if err != nil || len(got) != 1 {
			t.Errorf("%s: got %v, %v", name, got, err)
		} else if diff := cmp.Diff(want, got[0].Object); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestErrorsNameTheDocument(t *testing.T) {
	for text, want := range map[string]string{
		one + "---\nkind: B\n":                 "document 2: not a Kubernetes object",
		`{"apiVersion": "v1", "kind": "A"} {}`: "document 2",
		"- a\n":                                "document 1: not a Kubernetes object",
		"a: 1\n\tb: 2\n":                       "line 2",
	} {
		if _, err := Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
	if _, err := Read(strings.NewReader(strings.Repeat("#", MaxSize))); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if _, err := Read(strings.NewReader(strings.Repeat("#", MaxSize+1))); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v, want ErrTooLarge", err)
	}
}
