package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"paddock.dev/paddock/internal/local"
)

// The kubeconfig is missing, so a command line that got past its checks would fail in other words.
func TestBadCommandLinesAreRefusedBeforeConnecting(t *testing.T) {
	for line, want := range map[string]string{
		"create a --reserve":                 "--reserve needs",
		"keep":                               "name a sandbox",
		"create":                             "name a sandbox; usage: paddock create [NAME]",
		"create -- ls":                       "name a sandbox",
		"create a python3":                   `unexpected argument "python3"`,
		"create My_Box":                      "not a valid name",
		"create a --env FOO":                 "use KEY=VALUE",
		"create a --env =x":                  "use KEY=VALUE",
		"create a --memory 512":              "at least 1Mi",
		"create a --memory 512m":             "at least 1Mi",
		"create a --disk 1GB":                "such as 512Mi or 10Gi",
		"create a --cpu -1":                  "at least 10m",
		"create a --ttl 0":                   "between a second",
		"create a --template t --image i":    "starts from a template",
		"create a --template t -- ls":        "starts from a template",
		"create a --from-snapshot sandbox/b": "a snapshot is needed",
		"create a -o wide":                   "use one of json, yaml, name",
		"exec a":                             "give a command after --",
		"exec a --":                          "give a command after --",
		"exec a ls -l":                       "usage: paddock exec NAME [flags] -- CMD...",
		"exec a ls":                          "usage: paddock exec NAME [flags] -- CMD...",
		"pause a b":                          `unexpected argument "b"`,
		"resume snapshot/a":                  "a sandbox is needed",
		"fork a --count 0":                   "--count must be at least 1, but is 0",
		"fork a --count -2":                  "--count must be at least 1, but is -2",
		"fork a --count 4294967297":          "out of range",
		"fork a --ttl 500ms":                 "between a second",
		"fork a --ttl 1000000h":              "between a second",
		"snapshot a --name No":               "not a valid name",
		"ls a -A":                            "names do not go with -A or -l",
		"ls a snapshot/b":                    "one kind at a time",
		"ls -l a==b==c":                      "not a label selector",
		"rm":                                 "give either names",
		"rm snapshots":                       "give either names",
		"rm a --all":                         "give either names",
		"cp a":                               "give a source and a destination",
		"cp a b":                             "exactly one",
		"cp a:x b:y":                         "exactly one",
		"maintain a":                         "after --",
		"maintain -- true":                   "either the names of nodes or --selector",
		"maintain a -l x=y -- true":          "either the names of nodes or --selector",
		"maintain a -- no-such-program":      "not found",
		"logs a --tail -2":                   "--tail must be",
		"ls":                                 "reading the kubeconfig",
	} {
		streams, _, stdout, stderr := genericiooptions.NewTestIOStreams()
		args := append([]string{"--kubeconfig", filepath.Join(t.TempDir(), "missing")}, strings.Fields(line)...)
		code := (&program{IOStreams: streams}).run(t.Context(), args)
		if got := stderr.String(); code != 1 || stdout.Len() > 0 || !strings.Contains(got, want) || strings.Count(got, "\n") != 1 {
			t.Errorf("paddock %s: exit code %d, output %q, error %q; want one line with %q", line, code, stdout, got, want)
		}
	}
}

func TestKubeconfigPrecedence(t *testing.T) {
	used, unused := t.TempDir(), t.TempDir()
	if err := os.WriteFile(local.KubeconfigPath(used), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct{ flag, variable, dataDir, want string }{
		{"/flag", "/variable", used, "/flag"},
		{"", "/variable", used, "/variable"},
		{"", "", used, local.KubeconfigPath(used)},
		{"", "", unused, "/.kube/config"},
	} {
		t.Setenv("KUBECONFIG", test.variable)
		t.Setenv("PADDOCK_DATA_DIR", test.dataDir)
		rules, err := loadingRules(test.flag)
		if err != nil {
			t.Fatal(err)
		}
		if got := rules.GetLoadingPrecedence(); len(got) != 1 || !strings.HasSuffix(got[0], test.want) {
			t.Errorf("%+v: reads %q", test, got)
		}
	}
}
