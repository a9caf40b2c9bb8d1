package e2e

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"paddock.dev/paddock/test/harness"
)

// model calls tools as a model would, in the namespace of a cliUser.
type model struct {
	cliUser
	session harness.MCP
}

type toolArgs = map[string]any

// toolResult has the fields of every tool's result.
type toolResult struct {
	Sandbox, State, Snapshot, Stdout, Stderr, Content string

	ExitCode         *int   `json:"exit_code"`
	TimedOut         bool   `json:"timed_out"`
	StdoutCutBytes   int    `json:"stdout_cut_bytes"`
	NextOffset       int    `json:"next_offset"`
	NextCursor       string `json:"next_cursor"`
	ExpiresAt        string `json:"expires_at"`
	Size             int
	Notes            []string
	Items, Sandboxes []toolResult
}

func (u cliUser) overStdio() mcp.Transport { return &mcp.CommandTransport{Command: u.command("mcp")} }
func (u cliUser) overHTTP() mcp.Transport  { return paddock.MCPOverHTTP(u.must("key", "create")) }

func (u cliUser) model(over mcp.Transport, version string) model {
	session, err := harness.ConnectMCP(u.Context(), over, version)
	u.check(err)
	u.Cleanup(func() { _ = session.Close() })
	return model{u, session}
}

func (m model) call(tool string, args toolArgs) (out toolResult) {
	m.Helper()
	m.check(m.session.Call(m.Context(), tool, args, &out))
	return out
}

func (m model) shell(sandbox, command string) toolResult {
	m.Helper()
	return m.call("run", toolArgs{"sandbox": sandbox, "command": command})
}

func (m model) isTold(want, tool string, args toolArgs) {
	m.Helper()
	err := m.session.Call(m.Context(), tool, args, &toolResult{})
	if told, ok := errors.AsType[*harness.ToolError](err); !ok || !strings.Contains(told.Text, want) {
		m.Errorf("%s %.200v: got %.500v, want a tool's error with %q", tool, args, err, want)
	}
}

// awaitSleepers waits until so many processes of a sandbox are a "sleep 4321".
func (m model) awaitSleepers(sandbox string, want int) {
	m.Helper()
	harness.Eventually(m, func() error {
		if got := m.shell(sandbox, `grep -lsaP '^sleep\x004321' /proc/[0-9]*/cmdline`).Stdout; strings.Count(got, "\n") != want {
			return fmt.Errorf("want %d sleepers, got %q", want, got)
		}
		return nil
	})
}

func TestMCP(t *testing.T) {
	for name, over := range map[string]func(cliUser) mcp.Transport{"stdio": cliUser.overStdio, "http": cliUser.overHTTP} {
		t.Run(name, func(t *testing.T) {
			u := newCLIUser(t)
			m := u.model(over(u), "")
			box := m.call("create", nil).Sandbox
			m.runsCommands(box)
			m.stopsOnCancel(box)
			m.movesFiles(box)
			m.keepsState(box)
		})
	}
}

func (m model) runsCommands(box string) {
	got := m.shell(box, `[[ -n $BASH ]] && echo '<out>'; printf 'a\xff' >&2; sleep 99 & exit 3`)
	m.equal("a command's result", fmt.Sprint(got.Stdout, got.Stderr, *got.ExitCode, len(got.Notes)), "<out>\na\uFFFD3 1")

	got = m.shell(box, `python3 -c 'print("first\n" + "x" * 5000000 + "last")'`)
	if !strings.HasPrefix(got.Stdout, "first\n") || !strings.HasSuffix(got.Stdout, "xlast\n") || len(got.Stdout) > 17<<10 || got.StdoutCutBytes != 5000011-16<<10 {
		m.Errorf("long output: %d bytes shown and %d cut, with notes %q", len(got.Stdout), got.StdoutCutBytes, got.Notes)
	}

	harness.Eventually(m, func() error { // On a busy machine, the time can be up before the first word.
		got := m.call("run", toolArgs{"sandbox": box, "command": "echo begun; timeout 900 sleep 4321 | cat", "timeout_seconds": 1})
		if !got.TimedOut || got.ExitCode != nil || got.Stdout != "begun\n" {
			return fmt.Errorf("after a timeout: %+v", got)
		}
		return nil
	})
	m.awaitSleepers(box, 0)

	m.isTold("call list", "run", toolArgs{"sandbox": "absent", "command": "true"})
	m.isTold("not a valid name", "run", toolArgs{"sandbox": "../" + box, "command": "true"})
	m.isTold("command", "run", toolArgs{"sandbox": box})
	m.isTold("from 1 to 1800", "run", toolArgs{"sandbox": box, "command": "true", "timeout_seconds": 1801})
	m.isTold("write_file", "run", toolArgs{"sandbox": box, "command": strings.Repeat("#", 64<<10+1)})
	m.equal("the longest command", m.shell(box, "echo ok "+strings.Repeat("#", 64<<10-8)).Stdout, "ok\n")
}

func (m model) stopsOnCancel(box string) {
	ctx, cancel := context.WithCancel(m.Context())
	ended := make(chan error, 1)
	go func() {
		ended <- m.session.Call(ctx, "run", toolArgs{"sandbox": box, "command": "timeout 900 sleep 4321 | cat", "timeout_seconds": 1800}, &toolResult{})
	}()
	m.awaitSleepers(box, 1)
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		m.Errorf("a cancelled call gave %v", err)
	}
	m.awaitSleepers(box, 0)
}

func (m model) movesFiles(box string) {
	const odd = `/tmp/new dir/-$(touch pwned) "it's".txt`
	text := "\uFEFF" + strings.Repeat("世界 <&>\r\n", 6000)
	m.call("write_file", toolArgs{"sandbox": box, "path": odd, "content": text})
	m.call("write_file", toolArgs{"sandbox": box, "path": odd, "content": "end", "append": true})
	var parts []string
	for offset := 0; offset > 0 || parts == nil; {
		part := m.call("read_file", toolArgs{"sandbox": box, "path": odd, "offset": offset})
		parts, offset = append(parts, part.Content), part.NextOffset
	}
	if len(parts) != 3 || strings.Join(parts, "") != text+"end" {
		m.Errorf("%d parts are not what was written", len(parts))
	}
	m.call("write_file", toolArgs{"sandbox": box, "path": odd, "content": ""})
	m.equal("an emptied file", m.shell(box, `cat /tmp/new\ dir/* && test ! -e pwned && echo empty`).Stdout, "empty\n")

	encoded := base64.StdEncoding.EncodeToString(seededBytes(1 << 20))
	m.call("write_file", toolArgs{"sandbox": box, "path": "-", "content": encoded, "base64": true})
	if m.call("read_file", toolArgs{"sandbox": box, "path": "-", "base64": true, "limit": 1 << 20}).Content != encoded {
		m.Error("a binary file came back changed")
	}
	m.shell(box, "mkfifo /tmp/pipe")
	for path, want := range map[string]string{"-": "base64", "/absent": "does not exist", "/tmp": "directory", "/tmp/pipe": "not a regular", "~/a": "absolute"} {
		m.isTold(want, "read_file", toolArgs{"sandbox": box, "path": path})
	}
	m.isTold("cannot write", "write_file", toolArgs{"sandbox": box, "path": "/etc/passwd/a", "content": "a"})
	m.isTold("in parts", "write_file", toolArgs{"sandbox": box, "path": "/a", "content": strings.Repeat("\x01", 1<<20+1)})
}

func (m model) keepsState(box string) {
	m.call("write_file", toolArgs{"sandbox": box, "path": "/counter.py", "content": counter})
	m.shell(box, "nohup python3 /counter.py 1 >/tmp/log 2>&1 &")
	identity := m.awaitCounter(box)
	m.equal("the snapshot", m.call("snapshot", toolArgs{"sandbox": box, "name": "saved"}).Snapshot, "saved")
	m.isTold("another name", "snapshot", toolArgs{"sandbox": box, "name": "saved"})
	m.counts(m.call("create", toolArgs{"name": "again", "snapshot": "saved"}).Sandbox, identity, 2)
	names := []string{"again", box}
	for _, child := range m.call("fork", toolArgs{"sandbox": box, "count": 2}).Sandboxes {
		m.counts(child.Sandbox, identity, 2)
		names = append(names, child.Sandbox)
	}

	m.equal("state", m.call("pause", toolArgs{"sandbox": box}).State, "Paused")
	m.isTold("call resume", "run", toolArgs{"sandbox": box, "command": "true"})
	if snapshots := m.call("list_snapshots", toolArgs{"limit": 1}).Items; len(snapshots) != 1 || snapshots[0].Snapshot != "saved" {
		m.Errorf("snapshots: %+v", snapshots)
	}
	m.equal("state", m.call("resume", toolArgs{"sandbox": box}).State, "Running")
	m.counts(box, identity, 2)

	first := m.call("list", toolArgs{"limit": 3})
	second := m.call("list", toolArgs{"limit": 3, "cursor": first.NextCursor})
	var listed []string
	for _, item := range slices.Concat(first.Items, second.Items) {
		listed = append(listed, item.Sandbox)
	}
	slices.Sort(names)
	m.equal("the pages", fmt.Sprint(len(first.Items), listed, second.NextCursor), fmt.Sprint(3, names, ""))
	m.isTold("start again", "list", toolArgs{"cursor": "nonsense"})

	for _, name := range names {
		m.call("delete", toolArgs{"sandbox": name})
	}
	m.call("delete_snapshot", toolArgs{"snapshot": "saved"})
	m.isTold("list_snapshots", "create", toolArgs{"snapshot": "saved"})
	m.prints("", "ls", "-o", "name")
}

func TestMCPLeases(t *testing.T) {
	u := newCLIUser(t)
	m := u.model(u.overHTTP(), "")
	const image = "paddock.local/base:latest"
	box := m.call("create", toolArgs{"image": image})
	u.equal("the image", u.pod(box.Sandbox).Spec.Containers[0].Image, image)
	child := m.call("fork", toolArgs{"sandbox": box.Sandbox}).Sandboxes[0]
	for _, sb := range []toolResult{box, child} {
		m.call("run", toolArgs{"sandbox": sb.Sandbox, "command": "true", "timeout_seconds": 1800})
		before, err := time.Parse(time.RFC3339, sb.ExpiresAt)
		u.check(err)
		after, err := time.Parse(time.RFC3339, m.call("resume", toolArgs{"sandbox": sb.Sandbox}).ExpiresAt)
		u.check(err)
		if after.Sub(before) < 29*time.Minute {
			t.Errorf("a long command moved the end of %s from %s only to %s", sb.Sandbox, before, after)
		}
		u.kubectl("patch", "sandbox", sb.Sandbox, "--type=merge", "-p", `{"spec": {"shutdownTime": "2000-01-01T00:00:00Z"}}`)
		u.awaitField("sandbox/"+sb.Sandbox, ".status.phase", "Paused") // The model did not ask for an end.
	}
}

func TestMCPStopsTheCommandsOfAClientThatHasGone(t *testing.T) {
	u := newCLIUser(t)
	const older = "2025-06-18"
	m := u.model(u.overHTTP(), older)
	box := m.call("create", nil).Sandbox
	m.stopsOnCancel(box)

	server := u.command("mcp")
	in, inErr := server.StdinPipe()
	out, outErr := server.StdoutPipe()
	u.check(errors.Join(inErr, outErr, server.Start()))
	leaver := u.model(&mcp.IOTransport{Reader: out, Writer: in}, older)
	go func() {
		_ = leaver.session.Call(t.Context(), "run", toolArgs{"sandbox": box, "command": "sleep 4321", "timeout_seconds": 1800}, &toolResult{})
	}()
	m.awaitSleepers(box, 1)
	u.check(in.Close())
	u.check(server.Wait())
	m.awaitSleepers(box, 0)
}

func TestMCPOverHTTPChecksItsCallers(t *testing.T) {
	owner, other := newCLIUser(t), newCLIUser(t)
	owner.must("create", "private")
	owner.must("snapshot", "private", "--name", "private")
	key := other.must("key", "create", "mine")
	m := other.model(paddock.MCPOverHTTP(key), "")
	for _, tool := range []string{"pause", "resume", "fork", "snapshot", "delete"} {
		m.isTold("no sandbox", tool, toolArgs{"sandbox": "private"})
	}
	m.isTold("no sandbox", "run", toolArgs{"sandbox": "private", "command": "true"})
	m.isTold("no sandbox", "read_file", toolArgs{"sandbox": "private", "path": "/etc/passwd"})
	m.isTold("no sandbox", "write_file", toolArgs{"sandbox": "private", "path": "/a", "content": ""})
	m.isTold("no snapshot", "create", toolArgs{"snapshot": "private"})
	m.isTold("no snapshot", "delete_snapshot", toolArgs{"snapshot": "private"})
	if seen := slices.Concat(m.call("list", nil).Items, m.call("list_snapshots", nil).Items); len(seen) > 0 {
		t.Errorf("another namespace sees %+v", seen)
	}

	// A call with no session before it is what a second replica gets.
	status := func(header http.Header) int {
		const call = `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "list"}}`
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, paddock.Env("E2B_API_URL")+"/mcp", strings.NewReader(call))
		m.check(err)
		req.Header = header
		header.Set("Content-Type", "application/json")
		header.Set("Accept", "application/json, text/event-stream")
		resp, err := http.DefaultClient.Do(req)
		m.check(err)
		defer resp.Body.Close()
		var reply struct{ Result mcp.CallToolResult }
		if resp.StatusCode == http.StatusOK && (json.NewDecoder(resp.Body).Decode(&reply) != nil || reply.Result.StructuredContent == nil) {
			t.Errorf("a call with no session gave %+v", reply)
		}
		return resp.StatusCode
	}
	for name, c := range map[string]struct {
		header http.Header
		want   int
	}{
		"a key":              {http.Header{"X-Api-Key": {key}}, http.StatusOK},
		"a bearer key":       {http.Header{"Authorization": {"bearer " + key}}, http.StatusOK},
		"no key":             {http.Header{}, http.StatusUnauthorized},
		"a wrong key":        {http.Header{"X-Api-Key": {key + "00"}}, http.StatusUnauthorized},
		"a Kubernetes token": {http.Header{"Authorization": {"Bearer " + paddock.Env("PADDOCK_TOKEN")}}, http.StatusUnauthorized},
		"a web page":         {http.Header{"X-Api-Key": {key}, "Origin": {"https://example.com"}}, http.StatusForbidden},
	} {
		if got := status(c.header); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
	other.must("key", "rm", "mine")
	harness.Eventually(t, func() error {
		if got := status(http.Header{"X-Api-Key": {key}}); got != http.StatusUnauthorized {
			return fmt.Errorf("a revoked key gets %d", got)
		}
		return nil
	})
}

func TestMCPDescribesItsTools(t *testing.T) {
	u := newCLIUser(t)
	var readOnly, destructive []string
	for tool, err := range u.model(u.overStdio(), "").session.Tools(t.Context(), nil) {
		u.check(err)
		if tool.Annotations.ReadOnlyHint {
			readOnly = append(readOnly, tool.Name)
		}
		if *tool.Annotations.DestructiveHint {
			destructive = append(destructive, tool.Name)
		}
		if tool.Description == "" || tool.OutputSchema == nil {
			t.Errorf("%s lacks a description or an output schema", tool.Name)
		}
	}
	u.equal("read-only tools", fmt.Sprint(readOnly), "[diff history list list_snapshots read_file]")
	u.equal("destructive tools", fmt.Sprint(destructive), "[delete delete_snapshot restart rollback run write_file]")
}
