package agent_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestEachInputIsTakenAtItsLimitAndRefusedPastIt(t *testing.T) {
	s := newSandbox(t)
	s.sh("mkdir " + s.dir + "/volume")
	post := func(path, body string, headers ...string) bool {
		status, _ := s.call(http.MethodPost, path, strings.NewReader(body), append([]string{"Content-Type", "application/json"}, headers...)...)
		return status == http.StatusOK
	}
	padded := func(n int, fields string) string { return "{" + strings.Repeat(" ", n-len(fields)-2) + fields + "}" }
	for name, tc := range map[string]struct {
		limit int
		taken func(n int) bool
	}{
		"message": {32 << 20, func(n int) bool { return post("/filesystem.Filesystem/Stat", padded(n, `"path": "/"`)) }},
		"command": {1 << 20, func(n int) bool { return post("/runtime/execute", padded(n, `"command": "true"`)) }},
		"timeout": {365 * 86400, func(n int) bool {
			return post("/runtime/execute", fmt.Sprintf(`{"command": "true", "timeout_seconds": %d}`, n))
		}},
		"volume path": {4096, func(n int) bool {
			status, _ := s.call(http.MethodGet, "/volume/path?path="+strings.Repeat("/", n), nil)
			return status == http.StatusOK
		}},
		"metadata key": {246, func(n int) bool {
			return post("/files?path=a", "", "Content-Type", "application/octet-stream", "X-Metadata-"+strings.Repeat("k", n), "v")
		}},
	} {
		if at, past := tc.taken(tc.limit), tc.taken(tc.limit+1); !at || past {
			t.Errorf("%s: taken at the limit: %t, and past it: %t", name, at, past)
		}
	}
}
