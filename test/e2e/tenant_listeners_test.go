package e2e

import (
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// socket is one that listens.
type socket struct{ protocol, address, pid string }

var socketLine = regexp.MustCompile(`(?m)^(\S+)\s+\S+\s+\d+\s+\d+\s+(\S+) (?:.*?pid=(\d+))?`)

// sockets lists those that a command line of ss prints, but not the test's own.
func (u cliUser) sockets(command ...string) (found []socket) {
	u.Helper()
	listing, err := exec.Command(command[0], command[1:]...).Output()
	u.check(err)
	for _, match := range socketLine.FindAllStringSubmatch(string(listing), -1) {
		if match[3] != fmt.Sprint(os.Getpid()) {
			found = append(found, socket{match[1], match[2], match[3]})
		}
	}
	return found
}

// guarded are requests that no listener may carry out for a caller with no credentials. TestTenants
// makes those that name a tenant's objects.
var guarded = []string{
	"GET /", "GET /api", "GET /version", "GET /openapi/v3", "GET /api/v1/secrets", "GET /metrics", "GET /metrics/server",
	"GET /debug/pprof/", "GET /debug/vars",
	"GET /stats/summary", "GET /v2/sandboxes", "GET /files?path=/etc/passwd", "POST /kubernetes.kubernetes/ListNamespace",
	"POST /paddock/evictions/", "POST /mcp", "POST /console/api/tickets", "POST /console/api/sessions", "GET /console/api/apis",
}

func TestEveryListenerIsAccountedForAndRefusesStrangers(t *testing.T) {
	nobody := tenant{cliUser: newCLIUser(t)}
	nobody.must("create", "box")
	api, err := paddock.DirectConfig()
	nobody.check(err)
	node := "https://" + nobody.kubectl("get", "nodes", "-o", "jsonpath={..addresses[0].address}:{..kubeletEndpoint.Port}")

	var want, got []string
	for _, origin := range []string{plainURL(), paddock.Config.Host, api.Host, node} {
		_, address, _ := strings.Cut(origin, "://")
		if !netip.MustParseAddrPort(address).Addr().IsLoopback() {
			t.Fatalf("%s is not on loopback", origin)
		}
		want = append(want, "tcp "+address)
	}
	for _, s := range nobody.sockets("ss", "-Hlntup") {
		got = append(got, s.protocol+" "+s.address)
	}
	nobody.equal("the host's listeners", fmt.Sprint(slices.Sorted(slices.Values(got))), fmt.Sprint(slices.Sorted(slices.Values(want))))

	for _, origin := range []string{plainURL(), paddock.Config.Host, api.Host} {
		for _, request := range guarded {
			home := origin == plainURL() && request == "GET /" // It leads to the console's page, which is public.
			if reply, ok := nobody.send(origin, request, "{}"); ok && !home {
				t.Errorf("%s answers %s for anyone: %.200s", origin, request, reply)
			}
		}
		for _, request := range []string{"GET /healthz", "GET /readyz"} {
			if reply, ok := nobody.send(origin, request, ""); ok && strings.TrimSpace(reply) != `{"status":"ok"}` {
				t.Errorf("%s tells anyone more than its health: %.200s", origin, reply)
			}
		}
	}
	if resp, err := trusting.Get(node + "/healthz"); err == nil {
		resp.Body.Close()
		t.Errorf("the node takes a connection with no certificate, and answers %s", resp.Status)
	}

	// Pods reach DNS, which is open to them, and the API server. kube-proxy's two are on a loopback
	// that only root can enter.
	inRouter := []string{"nsenter", "--net=" + filepath.Join(paddock.DataDir, "node", "network", "router.netns")}
	gateway := nobody.kubectl("get", "endpointslice/kubernetes", "--namespace=default", "-o", "jsonpath={..addresses[0]}")
	got = nil
	for _, s := range nobody.sockets(append(inRouter, "ss", "-Hlntup")...) {
		got = append(got, s.protocol+" "+strings.TrimPrefix(s.address, gateway))
	}
	nobody.equal("the router's listeners", fmt.Sprint(slices.Sorted(slices.Values(got))), "[tcp 0.0.0.0:6443 tcp 127.0.0.1:10249 tcp 127.0.0.1:10256 tcp :53 udp :53]")
	nobody.equal("the API server's answer to a Pod", nobody.sh("box", "curl -sko /dev/null -w '%{http_code}' https://"+gateway+":6443/api"), fmt.Sprint(http.StatusUnauthorized))

	for _, s := range nobody.sockets("ss", "-Hlxp") {
		if !rootOnly(s) {
			t.Errorf("any user can reach the Unix socket %s of process %s", s.address, s.pid)
		}
	}
}

// rootOnly reports whether a Unix socket lies under a directory that only its owner can enter.
func rootOnly(s socket) bool {
	path := s.address
	if strings.HasPrefix(path, "@") {
		return false
	}
	if !filepath.IsAbs(path) {
		dir, _ := os.Readlink("/proc/" + s.pid + "/cwd") // Without it, nothing below matches.
		path = filepath.Join(dir, path)
	}
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && info.Mode().Perm() == 0o700 {
			return true
		}
	}
	return false
}
