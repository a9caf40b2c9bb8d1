package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"

	"paddock.dev/paddock/test/harness"
)

// fetch gets a path from one of the server's listeners, with a token or none.
func (u cliUser) fetch(origin, path, token string) (int, string) {
	u.Helper()
	config := rest.AnonymousClientConfig(paddock.Config)
	config.BearerToken = token
	client, err := rest.HTTPClientFor(config)
	u.check(err)
	response, err := client.Get(origin + path)
	u.check(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	u.check(err)
	return response.StatusCode, string(body)
}

// scrape returns the value of each series.
func (u cliUser) scrape(path string) map[string]float64 {
	u.Helper()
	code, text := u.fetch(paddock.Config.Host, path, paddock.Env("PADDOCK_TOKEN"))
	if code != http.StatusOK {
		u.Fatalf("%s answers %d %s", path, code, text)
	}
	values := map[string]float64{}
	for line := range strings.Lines(text) {
		if space := strings.LastIndex(line, " "); line[0] != '#' {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[space:]), 64)
			u.check(err)
			values[line[:space]] = value
		}
	}
	return values
}

// The command line runs verbs in its own process, and the server still has to count them.
func TestMetricsFollowTheVerbs(t *testing.T) {
	t.Parallel()
	u := newCLIUser(t)
	before := u.scrape("/metrics/server")
	u.must("template", "create", "warm")
	u.must("pool", "create", "warm", "--template", "warm")
	u.must("claim", "warm")
	u.must("create", "a")
	u.must("snapshot", "a")
	u.must("fork", "a")
	u.must("pause", "a")
	u.must("resume", "a")
	u.must("rm", "a")
	u.refuses("paddock.local/gone", "create", "b", "--image", "paddock.local/gone")
	u.fetch(paddock.Env("E2B_API_URL"), "/v2/sandboxes", "")

	counters := []string{
		`paddock_verb_errors_total{reason="ErrImagePull",verb="create"}`,
		`paddock_request_duration_seconds_count{code="401",route="GET /v2/sandboxes"}`,
	}
	for _, verb := range []string{"create", "refill", "claim", "snapshot", "fork", "pause", "resume", "delete"} {
		counters = append(counters, fmt.Sprintf("paddock_verb_duration_seconds_sum{verb=%q}", verb))
	}
	harness.Eventually(t, func() error {
		server, node := u.scrape("/metrics/server"), u.scrape("/metrics/nodes/"+u.ownNode())
		if _, ok := server[`workqueue_longest_running_processor_seconds{controller="sandbox",name="sandbox"}`]; !ok {
			return errors.New("the metric that /healthz reads is missing")
		}
		for _, series := range counters {
			if server[series] <= before[series] {
				return fmt.Errorf("%s is still %v", series, server[series])
			}
		}
		for _, series := range []string{
			"go_goroutines", "process_open_fds", `paddock_sandboxes{state="Running"}`, `paddock_nodes{state="Ready"}`,
			`paddock_snapshot_bytes{purpose="Named"}`, fmt.Sprintf("paddock_node_snapshot_bytes{node=%q}", u.ownNode()),
			fmt.Sprintf(`paddock_pool_ready_sandboxes{namespace=%q,pool="warm"}`, u.namespace),
		} {
			if server[series] <= 0 {
				return fmt.Errorf("the server's %s is %v", series, server[series])
			}
		}
		for _, series := range []string{"go_goroutines", "process_open_fds", "paddock_node_sandboxes", "paddock_node_sandbox_memory_bytes", "paddock_node_disk_available_bytes"} {
			if node[series] <= 0 {
				return fmt.Errorf("the node's %s is %v", series, node[series])
			}
		}
		return nil
	})
}

func TestMetricsNeedTheirRole(t *testing.T) {
	t.Parallel()
	u := newCLIUser(t)
	token := func(account string) string {
		u.kubectl("create", "serviceaccount", account)
		return strings.TrimSpace(u.kubectl("create", "token", account))
	}
	u.check(paddock.Client.Create(t.Context(), &rbacv1.ClusterRoleBinding{
		Name:     u.namespace + "-scraper",
		RoleRef:  rbacv1.RoleRef{Kind: "ClusterRole", Name: "paddock:metrics-reader"},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: u.namespace, Name: "scraper"}},
	}))
	scraper, stranger := token("scraper"), token("stranger")
	plain, secure, node := paddock.Env("E2B_API_URL"), paddock.Config.Host, "/metrics/nodes/"+u.ownNode()
	answers := func(origin, path, token string, wantCode int, want string) {
		t.Helper()
		if code, text := u.fetch(origin, path, token); code != wantCode || !strings.Contains(text, want) {
			t.Errorf("%s%s answers %d %.200s, want %d with %s", origin, path, code, text, wantCode, want)
		}
	}
	for _, origin := range []string{plain, secure} {
		for path, want := range map[string]string{"/metrics/server": "paddock_verb_duration_seconds", node: "paddock_node_disk_bytes"} {
			answers(origin, path, "", http.StatusUnauthorized, "token")
			answers(origin, path, stranger, http.StatusForbidden, path)
			answers(origin, path, scraper, http.StatusOK, want)
		}
	}
	answers(plain, "/metrics", "", http.StatusUnauthorized, "token")
	answers(plain, "/metrics", scraper, http.StatusOK, "paddock_build_info")
	answers(secure, "/metrics", scraper, http.StatusOK, "apiserver_request_total")
	answers(secure, "/metrics/nodes/absent", scraper, http.StatusNotFound, "absent")
	answers(secure, "/api/v1/nodes/"+u.ownNode()+"/proxy/metrics", scraper, http.StatusForbidden, "nodes/proxy")
}

func (u cliUser) ownNode() string {
	u.Helper()
	name, err := paddock.OwnNode()
	u.check(err)
	return name
}
