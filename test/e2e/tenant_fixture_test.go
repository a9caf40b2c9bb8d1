package e2e

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
)

// tenant is a namespace and the credentials of its administrator. The zero value has none.
type tenant struct {
	cliUser
	token, key string
	// sandbox and volume are its own, made through the E2B API.
	sandbox struct{ SandboxID, EnvdAccessToken, TrafficAccessToken string }
	volume  struct{ VolumeID, Token string }
}

// newTenant makes one that has a sandbox "home" too.
func newTenant(t *testing.T, volume, createRequest string) tenant {
	t.Helper()
	who := tenant{cliUser: newCLIUser(t)}
	who.token, who.key = who.tokenWithRole("admin"), who.must("key", "create", "test")
	who.must("create", "home")
	who.decode(e2bCall("POST /v2/sandboxes", createRequest), &who.sandbox)
	who.decode(e2bCall("POST /volumes", fmt.Sprintf(`{"name": %q}`, volume)), &who.volume)
	return who
}

// attempt is one call, made with a tenant's credentials. ok is whether it was carried out.
type attempt func(tenant) (reply string, ok bool)

func (who tenant) decode(call attempt, into any) {
	who.Helper()
	who.check(json.Unmarshal([]byte(who.does(call)), into))
}

// does returns the reply to a call that has to succeed.
func (who tenant) does(call attempt) string {
	who.Helper()
	reply, ok := call(who)
	if !ok {
		who.Fatal(reply)
	}
	return reply
}

// trusting reaches the test's own listeners whatever their certificates, and follows no redirect.
var trusting = &http.Client{
	Transport:     &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// send makes a request such as "GET /path". Headers come as name, value, and empty ones are left out.
func (who tenant) send(origin, request, body string, headers ...string) (reply string, ok bool) {
	who.Helper()
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequestWithContext(who.Context(), method, origin+path, strings.NewReader(body))
	who.check(err)
	req.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		if value := headers[i+1]; value != "" && value != "Bearer " {
			req.Header.Set(headers[i], value)
		}
	}
	resp, err := trusting.Do(req)
	who.check(err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	who.check(err)
	if resp.StatusCode >= http.StatusMultipleChoices {
		return resp.Status + " " + string(text), false
	}
	return string(text), true
}

func plainURL() string { return "http://" + paddock.Listen }

func tokenCall(request, body string, headers ...string) attempt {
	return func(who tenant) (string, bool) {
		return who.send(paddock.Config.Host, request, body, append([]string{"Authorization", "Bearer " + who.token}, headers...)...)
	}
}

// gatewayCall reads the outcome from the reply, where the gateway puts it.
func gatewayCall(method string, request map[string]string) attempt {
	return func(who tenant) (string, bool) {
		body, err := json.Marshal(request)
		who.check(err)
		reply, ok := tokenCall("POST /kubernetes.kubernetes/"+method, string(body))(who)
		var outcome struct{ Code string }
		return reply, ok && json.Unmarshal([]byte(reply), &outcome) == nil && outcome.Code == "200"
	}
}

func e2bCall(request, body string) attempt {
	return func(who tenant) (string, bool) { return who.send(plainURL(), request, body, "X-Api-Key", who.key) }
}

// consoleCall signs in as a browser does. A caller who cannot goes on with no session.
func consoleCall(request string) attempt {
	return func(who tenant) (string, bool) {
		var sealed struct{ Ticket, Token string }
		if who.token != "" {
			who.decode(tokenCall("POST /console/api/tickets", ""), &sealed)
			who.decode(tokenCall("POST /console/api/sessions", "", "Authorization", "Bearer "+sealed.Ticket), &sealed)
		}
		return who.send(plainURL(), strings.Replace(request, " ", " /console/api", 1), "", "Authorization", "Bearer "+sealed.Token)
	}
}

func mcpCall(tool, arguments string) attempt {
	return func(who tenant) (string, bool) {
		call := fmt.Sprintf(`{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": %q, "arguments": %s}}`, tool, arguments)
		reply, ok := who.send(plainURL(), "POST /mcp", call, "Authorization", "Bearer "+who.key, "Accept", "application/json, text/event-stream")
		var outcome struct{ Result *struct{ IsError bool } }
		return reply, ok && json.Unmarshal([]byte(reply), &outcome) == nil && outcome.Result != nil && !outcome.Result.IsError
	}
}

// trafficCall goes into a sandbox with all that the caller has for its own.
func trafficCall(id, port, request, body string) attempt {
	return func(who tenant) (string, bool) {
		return who.send(plainURL(), request, body, "E2b-Sandbox-Id", id, "E2b-Sandbox-Port", port, "Content-Type", "application/octet-stream",
			"X-Api-Key", who.key, "X-Access-Token", who.sandbox.EnvdAccessToken, "E2b-Traffic-Access-Token", who.sandbox.TrafficAccessToken)
	}
}

func volumeCall(request, body string) attempt {
	return func(who tenant) (string, bool) {
		return who.send(plainURL(), request, body, "Authorization", "Bearer "+who.volume.Token, "X-Api-Key", who.key)
	}
}

// cliCall runs paddock in the caller's own namespace, unless the arguments name another.
func cliCall(args ...string) attempt {
	return func(who tenant) (string, bool) {
		config, err := clientcmd.LoadFromFile(paddock.Env("KUBECONFIG"))
		who.check(err)
		for _, user := range config.AuthInfos {
			user.Token = who.token
		}
		file := filepath.Join(who.TempDir(), "kubeconfig")
		who.check(clientcmd.WriteToFile(*config, file))
		got := who.run("", append([]string{"--kubeconfig", file}, args...)...)
		return got.Stdout + got.Stderr, got.Code == 0
	}
}
