package build

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"
)

func TestNextChore(t *testing.T) {
	now := time.Now()
	for name, tc := range map[string]struct {
		state state
		age   time.Duration
		want  chore
	}{
		"uploading":            {state{Phase: waiting}, startLimit, nothing},
		"never started":        {state{Phase: waiting}, startLimit + 1, abandon},
		"running":              {state{Phase: building}, silenceLimit, nothing},
		"its server died":      {state{Phase: building}, silenceLimit + 1, abandon},
		"just failed":          {state{Phase: failed}, 0, tidy},
		"just built":           {state{Phase: ready}, 0, tidy},
		"old, with a snapshot": {state{Phase: ready, Tidied: true}, 2 * keepStatus, free},
		"just freed":           {state{Phase: ready, Tidied: true, Freed: true}, keepStatus, nothing},
		"freed long ago":       {state{Phase: failed, Tidied: true, Freed: true}, keepStatus + 1, forget},
	} {
		tc.state.Updated = now.Add(-tc.age)
		if got := nextChore(tc.state, now); got != tc.want {
			t.Errorf("%s: got chore %d, want %d", name, got, tc.want)
		}
	}
}

func TestParseCreate(t *testing.T) {
	for body, want := range map[string]string{
		`{"name":"Web"}`:                          "web [default]",
		`{"name":"team/web:v1"}`:                  "web [v1]",
		`{"name":"web","tags":["b","a"]}`:         "web [a b]",
		`{"name":"web:b","tags":["b","v1.0"]}`:    "web [b v1.0]",
		`{"name":"other/web"}`:                    "cannot name a template",
		`{"name":"a.b"}`:                          "cannot name a template",
		`{}`:                                      "cannot name a template",
		`{"name":"web:a b"}`:                      "cannot be a tag",
		`{"name":"code-interpreter-v1"}`:          "built in",
		`{"name":"web","cpuCount":-1}`:            "cpuCount",
		`{"name":"web","memoryMB":64}`:            "memoryMB",
		`{"name":"web","memoryMB":9000000000000}`: "memoryMB",
	} {
		name, first, err := decoded[createRequest](t, body).parse("team")
		if got := outcome(fmt.Sprint(name, " ", first.Tags), err); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", body, got, want)
		}
	}
}

func TestNormalise(t *testing.T) {
	const steps = `{"fromImage":"a","steps":`
	for body, want := range map[string]string{
		`{"fromImage":"e2bdev/base"}`:                           "from paddock.local/base",
		`{"fromImage":"docker.io/e2bdev/base:latest"}`:          "from paddock.local/base",
		`{"fromImage":"example.com/e2bdev/base"}`:               "from example.com/e2bdev/base",
		`{"fromTemplate":"code-interpreter-v1"}`:                "from paddock.local/base",
		`{"fromImage":"a","fromTemplate":"b"}`:                  "give one of",
		`{"fromImage":"A B"}`:                                   "not the name of an image",
		`{"fromTemplate":"b","fromImageRegistry":{}}`:           "needs fromImage",
		steps + `[{"type":"RUN","args":["a"]},{"type":"RUN"}]}`: "step 2: RUN takes",
		steps + `[{"type":"ENV","args":["a"]}]}`:                "ENV takes",
		steps + `[{"type":"USER","args":[""]}]}`:                "USER takes",
		steps + `[{"type":"EXPOSE"}]}`:                          `does not support steps of type "EXPOSE"`,

		steps + `[{"type":"COPY","args":["a","b"],"filesHash":"../etc/passwd"}]}`: "COPY takes",
	} {
		how := decoded[recipe](t, body)
		err := how.normalise()
		if got := outcome("from "+how.FromImage, err); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", body, got, want)
		}
	}
}

func decoded[T any](t *testing.T, body string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(body), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func outcome(result string, err error) string {
	if err != nil {
		return err.Error()
	}
	return result
}

func TestEveryTagHasAValidNameOfItsOwn(t *testing.T) {
	refs := rapid.Custom(func(t *rapid.T) ref {
		return ref{
			rapid.StringMatching(`a([a_-]{0,61}a)?`).Draw(t, "name"),
			rapid.StringMatching(`default|[aA]([a._-]{0,61}a)?`).Draw(t, "tag"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		a, b := refs.Draw(t, "a"), refs.Draw(t, "b")
		if faults := validation.IsDNS1123Subdomain(a.objectName()); len(faults) > 0 {
			t.Fatal(faults)
		}
		if (a == b) != (a.objectName() == b.objectName()) {
			t.Fatalf("named %s and %s", a.objectName(), b.objectName())
		}
	})
}

func TestExpand(t *testing.T) {
	env := map[string]string{"A": "1", "LOOP": "$A"}
	for text, want := range map[string]string{
		"$A/${A}x:$NONE":          "1/1x:",
		`\$A $ $1 $(id) ${} "$A"`: `$A $ $1 $(id) ${} "1"`,
		"$LOOP":                   "$A",
		"${A:-x} ${NONE:-x$A}":    "1 x1",
		"${A:+:${A}}${NONE:+x}":   ":1",
	} {
		if got, err := expandAll(env, text); err != nil || got[0] != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestLinesAreWholeHoweverOutputIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.StringMatching(`[a-z ]*`), 1, 20).Draw(t, "lines")
		var got []string
		w := lines{emit: func(line []byte) { got = append(got, string(line)) }}
		for chunk := range slices.Chunk([]byte(strings.Join(want, "\r\n")+"\n"), rapid.IntRange(1, 30).Draw(t, "size")) {
			w.add(chunk)
		}
		if w.flush(); !slices.Equal(got, want) {
			t.Fatalf("got %q", got)
		}
	})
}

func TestAFloodOfOutputLeavesRoomForTheBuildsOwnLines(t *testing.T) {
	var log buildLog
	w := lines{emit: log.output}
	w.add(make([]byte, 8<<20))
	log.say("error", "the end")
	entries := entriesFrom(log.String(), 0)
	last := entriesFrom(log.String(), len(entries)-2)
	if len(log.String()) > maxLogBytes || !strings.Contains(string(last[0]), "left out") || !strings.Contains(string(last[1]), "the end") {
		t.Errorf("the log has %d bytes, and ends with %.200s", len(log.String()), last)
	}
}
