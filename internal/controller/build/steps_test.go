package build

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

func TestExpand(t *testing.T) {
	env := map[string]string{"A": "1", "LOOP": "$A"}
	for text, want := range map[string]string{
		"$A/${A}x:$NONE":          "1/1x:",
		`\$A $ $1 $(id) ${} "$A"`: `$A $ $1 $(id) ${} "1"`,
		"$LOOP":                   "$A",
		"${A:-x} ${NONE:-x$A}":    "1 x1",
		"${A:+:${A}}${NONE:+x}":   ":1",
	} {
		if got, err := expanded(env, text); err != nil || got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestLinesAreWholeHoweverOutputIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.StringMatching(`[a-z ]*`), 1, 20).Draw(t, "lines")
		var got []string
		w := lineWriter{emit: func(line []byte) { got = append(got, string(line)) }}
		for chunk := range slices.Chunk([]byte(strings.Join(want, "\r\n")+"\n"), rapid.IntRange(1, 30).Draw(t, "size")) {
			_, _ = w.Write(chunk)
		}
		if w.flush(); !slices.Equal(got, want) {
			t.Fatalf("got %q", got)
		}
	})
}

// FuzzExpand checks that escaped text stays text, and that expansion is bounded.
func FuzzExpand(f *testing.F) {
	f.Add(`$A ${A:+${A}x} ${B:-$A} \$A ${`, "$A")
	f.Add(strings.Repeat("$A", 200), strings.Repeat("a", 1000))
	f.Fuzz(func(t *testing.T, text, value string) {
		env := map[string]string{"A": value}
		if got, err := expanded(env, strings.ReplaceAll(text, "$", `\$`)); err != nil || got != text {
			t.Errorf("escaped, it became %q and %v", got, err)
		}
		if got, err := expanded(env, text); !errors.Is(err, errEnvTooLarge) && len(got) > len(text)+maxEnvBytes {
			t.Errorf("it grew to %d bytes", len(got))
		}
	})
}

// FuzzLines checks that output reaches the log whole, in lines of a bounded length.
func FuzzLines(f *testing.F) {
	f.Add([]byte("a\r\n\nb"+strings.Repeat("é", maxLineBytes)), uint8(200))
	f.Fuzz(func(t *testing.T, output []byte, size uint8) {
		var got []byte
		w := lineWriter{emit: func(line []byte) {
			if got = append(got, line...); len(line) > maxLineBytes || bytes.Contains(line, []byte("\n")) {
				t.Errorf("a line of %d bytes: %.40q", len(line), line)
			}
		}}
		for chunk := range slices.Chunk(output, int(size)+1) {
			_, _ = w.Write(chunk)
		}
		w.flush()
		if bare := strings.NewReplacer("\r", "", "\n", "").Replace; bare(string(got)) != bare(string(output)) {
			t.Errorf("got %q", got)
		}
	})
}

func expanded(env map[string]string, text string) (string, error) {
	err := expand(env, &text)
	return text, err
}

func TestOneStepExpandsUpToTheLimit(t *testing.T) {
	for size, want := range map[int]error{128 << 10: nil, 128<<10 + 1: errEnvTooLarge} {
		if err := expand(map[string]string{"A": strings.Repeat("a", size-1), "B": "b"}, new("$A"), new("$B")); !errors.Is(err, want) {
			t.Errorf("%d bytes: got %v, want %v", size, err, want)
		}
	}
}

func TestAFloodOfOutputLeavesRoomForTheBuildsOwnLines(t *testing.T) {
	for _, specBytes := range []int{0, 1 << 20} {
		b := &paddockv1.TemplateBuild{Spec: paddockv1.TemplateBuildSpec{Recipe: &paddockv1.BuildRecipe{FromImage: strings.Repeat("a", specBytes)}}}
		log := newLog(b)
		_, _ = (&lineWriter{emit: log.output}).Write(make([]byte, 8<<20))
		log.printf("error", "the end")
		b.Status.Log = log.entries()
		last := b.Status.Log[len(b.Status.Log)-2:]
		if size := jsonSize(b); size > maxObjectBytes || !strings.Contains(last[0].Message, "left out") || last[1].Message != "the end" {
			t.Errorf("the build has %d bytes, and its log ends with %.200v", size, last)
		}
		if specBytes == 0 && !strings.Contains(last[0].Message, "400 KiB") {
			t.Errorf("the log says %q", last[0].Message)
		}
	}
}
