package build

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/template/tag"
)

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
		spec, err := decoded[createRequest](t, body).parse("team")
		if got := outcome(fmt.Sprint(spec.Template, " ", spec.Tags), err); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", body, got, want)
		}
	}
}

func TestParseRecipe(t *testing.T) {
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
		how, _, err := decoded[recipe](t, body).parse()
		how = cmp.Or(how, &paddockv1.BuildRecipe{})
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

// FuzzNames checks that each name and tag that is accepted can name an object.
func FuzzNames(f *testing.F) {
	f.Add("team/My_App:v1.0", "latest")
	f.Add("a_-b", "A")
	f.Fuzz(func(t *testing.T, text, given string) {
		spec, err := createRequest{Name: text, Tags: []string{given}}.parse("team")
		if err != nil {
			return
		}
		for _, name := range spec.Tags {
			if problems := validation.IsDNS1123Subdomain(tag.Ref{Name: spec.Template, Tag: name}.ObjectName()); problems != nil {
				t.Errorf("%s:%s: %v", spec.Template, name, problems)
			}
		}
	})
}

func TestEachInputIsTakenAtItsLimitAndRefusedPastIt(t *testing.T) {
	announce := func(req createRequest) error {
		_, err := req.parse("team")
		return err
	}
	for limit, try := range map[int]func(n int) error{
		63:      func(n int) error { return announce(createRequest{Name: strings.Repeat("a", n)}) },
		32:      func(n int) error { return announce(createRequest{Name: "a", Tags: slices.Repeat([]string{"v"}, n)}) },
		1024:    func(n int) error { return announce(createRequest{Name: "a", CPUCount: int64(n)}) },
		4 << 20: func(n int) error { return announce(createRequest{Name: "a", MemoryMB: int64(n)}) },
		500: func(n int) error {
			_, _, err := recipe{FromImage: "debian", Steps: slices.Repeat([]step{{Type: "RUN", Args: []string{"true"}}}, n)}.parse()
			return err
		},
	} {
		if at, past := try(limit), try(limit+1); at != nil || past == nil {
			t.Errorf("got %v at the limit of %d, and %v past it", at, limit, past)
		}
	}
}

func TestARecipeHoldsNoSecret(t *testing.T) {
	parsed, hidden, err := decoded[recipe](t, `{"fromImage": "example.com/a", "fromImageRegistry": {"type": "registry", "username": "me", "password": "canary"},
		"steps": [{"type": "ENV", "args": ["A", "canary 1", "B", ""]}, {"type": "ENV", "args": ["A", "canary 2"]}]}`).parse()
	stored, _ := json.Marshal(parsed)
	if err != nil || bytes.Contains(stored, []byte("canary")) {
		t.Fatalf("got %s and %v", stored, err)
	}
	var got []string
	for _, v := range slices.Concat(parsed.Steps[0].Env, parsed.Steps[1].Env) {
		got = append(got, v.Name+"="+string(hidden.env[v.SecretKey]))
	}
	if want := []string{"A=canary 1", "B=", "A=canary 2"}; !slices.Equal(got, want) {
		t.Errorf("the variables are %q, want %q", got, want)
	}
	if want := `{"auths":{"example.com":{"password":"canary","username":"me"}}}`; string(hidden.dockerConfig) != want {
		t.Errorf("the credentials are %s", hidden.dockerConfig)
	}
}
