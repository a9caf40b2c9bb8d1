package cli

import (
	"fmt"
	"strings"
	"testing"
)

func TestParseTargets(t *testing.T) {
	for _, test := range []struct{ args, want string }{
		{"", "sandboxes []"},
		{"snapshots", "snapshots []"},
		{"a b.c", "sandboxes [sandbox/a sandbox/b.c]"},
		{"sandbox snapshot", "sandboxes [sandbox/sandbox sandbox/snapshot]"},
		{"sandboxes snapshots", "sandboxes [sandbox/snapshots]"},
		{"snapshots a sandbox/b", "snapshots [snapshot/a sandbox/b]"},
		{"sandbox.agents.x-k8s.io/a Sandbox/b", "sandboxes [sandbox/a sandbox/b]"},
		{"sandboxsnapshot.paddock.dev/a snap/b snapshot/c", "sandboxes [snapshot/a snapshot/b snapshot/c]"},
		{"pod/a", `unknown kind "pod"`},
		{"sandbox.paddock.dev/a", "unknown kind"},
		{"Dev", `"Dev" is not a valid name`},
		{"sandbox/", `"" is not a valid name`},
		{"sandbox/../secrets", "not a valid name"},
		{strings.Repeat("a", 254), "not a valid name"},
	} {
		k, refs, err := parseTargets(strings.Fields(test.args))
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(k.plural, " ", refs)
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("parseTargets(%q) gives %s, want %s", test.args, got, test.want)
		}
	}
}

func TestParseLocation(t *testing.T) {
	for arg, want := range map[string]location{
		"dev:/tmp/a:b":                  {"dev", "/tmp/a:b"},
		"dev:":                          {"dev", "."},
		"sandbox.agents.x-k8s.io/dev:a": {"dev", "a"},
		"dev":                           {"", "dev"},
		"./dev:a":                       {"", "./dev:a"},
		"/tmp/12:30":                    {"", "/tmp/12:30"},
		"snapshot/a:b":                  {"", "snapshot/a:b"},
		":a":                            {"", ":a"},
	} {
		if got := parseLocation(arg); got != want {
			t.Errorf("parseLocation(%q) = %+v, want %+v", arg, got, want)
		}
	}
}
