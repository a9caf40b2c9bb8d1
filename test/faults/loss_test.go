package faults

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"paddock.dev/paddock/test/harness"
)

// awaitOutputOfUp waits until "paddock up" has so many lines about one of the tenant's sandboxes.
func (u tenant) awaitOutputOfUp(text string, want int) {
	u.Helper()
	harness.Eventually(u, func() error {
		if got := strings.Count(paddock.Output(), "Sandbox "+u.namespace+"/"+text); got != want {
			return fmt.Errorf("want %q %d times in:\n%s", text, want, paddock.Output())
		}
		return nil
	})
}

// reports returns what each interface says of sandbox box. Only the first exec after a loss tells of it.
func (u tenant) reports(key string) map[string]string {
	u.Helper()
	said := map[string]string{
		"ls":   u.must("ls", "-o", "wide"),
		"exec": paddock.Run(u, "", "paddock", "-n", u.namespace, "exec", "box", "--", "true").Stderr,
	}
	session, err := harness.ConnectMCP(u.Context(), paddock.MCPOverHTTP(key), "")
	u.check(err)
	defer session.Close()
	for tool, args := range map[string]map[string]any{
		"list":       {},
		"run":        {"sandbox": "box", "command": "true"},
		"read_file":  {"sandbox": "box", "path": "/etc/hostname"},
		"write_file": {"sandbox": "box", "path": "/tmp/f", "content": ""},
	} {
		var result any
		u.check(session.Call(u.Context(), tool, args, &result))
		said["MCP's "+tool] = fmt.Sprint(result)
	}
	said["MCP's error"] = fmt.Sprint(session.Call(u.Context(), "read_file", map[string]any{"sandbox": "box", "path": "/absent"}, new(any)))

	req, err := http.NewRequestWithContext(u.Context(), http.MethodGet, paddock.Env("E2B_API_URL")+"/sandboxes/box", nil)
	u.check(err)
	req.Header.Set("X-API-Key", key)
	resp, err := http.DefaultClient.Do(req)
	u.check(err)
	defer resp.Body.Close()
	var info struct{ Metadata map[string]string }
	u.check(json.NewDecoder(resp.Body).Decode(&info))
	said["E2B"] = info.Metadata["paddock.dev/state-lost"]
	return said
}

func TestEveryInterfaceTellsOfEachLoss(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	u := newTenant(t)
	u.must("create", "box")
	key := u.must("key", "create")
	for where, said := range u.reports(key) {
		if strings.Contains(said, "lost files") {
			t.Errorf("before any loss, %s says %s", where, said)
		}
	}

	killKernel := func() { u.kill(u.field("pod/box", ".metadata.uid"), "runsc-sandbox") }
	deletePod := func() { u.kubectl("delete", "pod/box") }
	for i, loss := range []struct {
		cause func()
		why   string
	}{{killKernel, "kernel ended"}, {killKernel, "kernel ended"}, {deletePod, "was deleted"}} {
		time.Sleep(time.Second) // Losses are told apart by their times, which are in seconds.
		loss.cause()
		u.awaitOutputOfUp("box lost files and processes", i+1)
		u.awaitCondition("box", "Ready", "True")
		told := "lost files and processes at " + u.field("sandbox/box", `.status.conditions[?(@.type=="StateLost")].lastTransitionTime`)
		for where, said := range u.reports(key) {
			if !strings.Contains(said, told) || !strings.Contains(said, loss.why) {
				t.Errorf("after loss %d, %s says %q, and not %q with %q", i+1, where, said, told, loss.why)
			}
		}
		if again := u.reports(key)["exec"]; again != "" {
			t.Errorf("a second exec says %q", again)
		}
	}
}

func TestAPoolReplacesAMemberThatLostItsFiles(t *testing.T) {
	u := newTenant(t)
	u.must("template", "create", "plain")
	u.must("pool", "create", "warm", "--template", "plain", "--size", "1")
	t.Cleanup(func() { u.kubectl("delete", "sandboxwarmpool/warm") })
	u.kubectl("wait", "--for=condition=Ready", "sandboxwarmpool/warm", "--timeout=60s")
	member := u.field("sandboxes", ".items[0].metadata.name")
	u.kill(u.field("pod/"+member, ".metadata.uid"), "runsc-sandbox")
	u.kubectl("wait", "--for=delete", "sandbox/"+member, "--timeout=60s")
	u.await("True", "get", "sandboxes", "-o", `jsonpath={.items[*].status.conditions[?(@.type=="Ready")].status}`)
}
