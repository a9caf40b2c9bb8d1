package agent_test

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"paddock.dev/paddock/internal/agent/gen/agentv1"
)

func TestRuntimeRoutes(t *testing.T) {
	s := newSandbox(t)
	s.setSession(&agentv1.SetSessionRequest{User: "guest"})
	upload := func(name string) int {
		body, contentType := form(t, name, "content")
		status, _ := s.call("POST", "/runtime/upload", body, "Content-Type", contentType)
		return status
	}
	equal(t, "upload", upload("d/a b.txt"), http.StatusOK)
	check(t, os.Symlink("..", s.dir+"/app/up"))
	for _, name := range []string{"../escaped", "up/escaped", "up/new/escaped"} {
		equal(t, "upload to "+name, upload(name), http.StatusForbidden)
	}

	for _, tc := range []struct {
		path, body string // A body makes it a POST.
		status     int
		want       string
	}{
		{"", "", 200, `{"status":"ok"}`},
		{"execute", `{"command":"echo $PWD $USER; touch -d @5.5 d/*; echo e >&2; exit 2"}`, 200, `{"stdout":"/app guest\n","stderr":"e\n","exit_code":2,"timed_out":false}`},
		{"execute", `{"command":"sleep 1000; true","timeout_seconds":0.01}`, 200, `"exit_code":124,"timed_out":true`},
		{"execute", `{"command":"yes | head -c 7340042","timeout_seconds":null}`, 200, `"stderr":"10 bytes of output are left out`},
		{"execute", `{"command":"true","timeout_seconds":0}`, 400, "timeout_seconds"},
		{"execute", `{}`, 400, "no command"},
		{"execute", `{`, 400, "reading the request"},
		{"download/d%2Fa%20b.txt", "", 200, "content"},
		{"download/%2Fd%2Fa%20b.txt", "", 200, "content"},
		{"download/d", "", 404, "directory"},
		{"download/missing", "", 404, "missing"},
		{"download/..%2Fpasswd", "", 403, "escapes"},
		{"download/up%2Fpasswd", "", 403, "escapes"},
		{"list/d", "", 200, `[{"name":"a b.txt","size":7,"type":"file","mod_time":5.5}]`},
		{"list/%2E", "", 200, `"type":"directory"`},
		{"list/%2F", "", 200, `"name":"up"`},
		{"list/d%2Fa%20b.txt", "", 404, "not a directory"},
		{"list/%2E%2E", "", 403, "escapes"},
		{"exists/d%2Fa%20b.txt", "", 200, `{"exists":true,"path":"d/a b.txt"}`},
		{"exists/missing", "", 200, `"exists":false`},
		{"exists/..%2Fpasswd", "", 403, "escapes"},
	} {
		method := http.MethodGet
		if tc.body != "" {
			method = http.MethodPost
		}
		status, reply := s.call(method, "/runtime/"+tc.path, strings.NewReader(tc.body))
		if status != tc.status || !strings.Contains(strings.ReplaceAll(reply, s.dir, ""), tc.want) {
			t.Errorf("%s %s: got %d %.200s, want %d with %s", tc.path, tc.body, status, reply, tc.status, tc.want)
		}
	}
}

func TestRuntimeFallsBackToTheWorkingDirectory(t *testing.T) {
	s := newSandbox(t)
	writeFile(t, s.dir+"/app", "in the way")
	writeFile(t, s.dir+"/work/f", "content")
	s.configure(s.dir + "/work")
	_, reply := s.call("GET", "/runtime/download/f", nil)
	equal(t, "download", reply, "content")
}
