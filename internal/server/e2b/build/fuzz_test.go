package build

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"
)

// FuzzExpand checks that escaped text stays text, and that expansion is bounded.
func FuzzExpand(f *testing.F) {
	f.Add(`$A ${A:+${A}x} ${B:-$A} \$A ${`, "$A")
	f.Add(strings.Repeat("$A", 200), strings.Repeat("a", 1000))
	f.Fuzz(func(t *testing.T, text, value string) {
		env := map[string]string{"A": value}
		if got, err := expandAll(env, strings.ReplaceAll(text, "$", `\$`)); err != nil || got[0] != text {
			t.Errorf("escaped, it became %q and %v", got, err)
		}
		if got, err := expandAll(env, text); !errors.Is(err, errEnvTooLarge) && len(got[0]) > len(text)+maxEnvBytes {
			t.Errorf("it grew to %d bytes", len(got[0]))
		}
	})
}

// FuzzNames checks that each name and tag that is accepted can name an object.
func FuzzNames(f *testing.F) {
	f.Add("team/My_App:v1.0", "latest")
	f.Add("a_-b", "A")
	f.Fuzz(func(t *testing.T, text, tag string) {
		name, first, err := createRequest{Name: text, Tags: []string{tag}}.parse("team")
		if err != nil {
			return
		}
		for _, tag := range first.Tags {
			if problems := validation.IsDNS1123Subdomain(ref{name, tag}.objectName()); problems != nil {
				t.Errorf("%s:%s: %v", name, tag, problems)
			}
		}
	})
}

// FuzzLines checks that output reaches the log whole, in lines of a bounded length.
func FuzzLines(f *testing.F) {
	f.Add([]byte("a\r\n\nb"+strings.Repeat("é", maxLineBytes)), uint8(200))
	f.Fuzz(func(t *testing.T, output []byte, size uint8) {
		var got []byte
		w := lines{emit: func(line []byte) {
			if got = append(got, line...); len(line) > maxLineBytes || bytes.Contains(line, []byte("\n")) {
				t.Errorf("a line of %d bytes: %.40q", len(line), line)
			}
		}}
		for chunk := range slices.Chunk(output, int(size)+1) {
			w.add(chunk)
		}
		w.flush()
		if bare := strings.NewReplacer("\r", "", "\n", "").Replace; bare(string(got)) != bare(string(output)) {
			t.Errorf("got %q", got)
		}
	})
}
