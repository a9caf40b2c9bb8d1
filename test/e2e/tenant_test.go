package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"paddock.dev/paddock/test/harness"
)

// estate is a tenant with one of everything. Its canary is the value of all that it keeps secret.
type estate struct {
	tenant
	canary, address, build string
}

const estateManifest = `
{apiVersion: v1, kind: Secret, metadata: {name: prize}, stringData: {value: %[1]s}}
---
apiVersion: agents.x-k8s.io/v1beta1
kind: Sandbox
metadata: {name: prize}
spec:
  podTemplate:
    spec:
      terminationGracePeriodSeconds: 0
      automountServiceAccountToken: false
      volumes: [{name: secret, secret: {secretName: prize}}]
      containers:
        - name: main
          image: paddock.local/base
          command: [python3, -um, http.server, "8000", --directory, /secret]
          env: [{name: PRIZE, valueFrom: {secretKeyRef: {name: prize, key: value}}}]
          volumeMounts: [{name: secret, mountPath: /secret}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  replicas: 0
  selector: {matchLabels: {run: prize}}
  template: {metadata: {labels: {run: prize}}, spec: {containers: [{name: main, image: paddock.local/base}]}}
---
apiVersion: v1
kind: Secret
metadata: {name: pull}
type: kubernetes.io/dockerconfigjson
stringData: {.dockerconfigjson: '{"auths": {"%[2]s": {"username": "me", "password": "%[1]s"}}}'}
---
apiVersion: v1
kind: Pod
metadata: {name: refused}
spec: {imagePullSecrets: [{name: pull}], containers: [{name: main, image: "%[2]s/private"}]}
`

func newEstate(t *testing.T) estate {
	t.Helper()
	// Failures are what gets logged, so both kinds of registry password are given to one that refuses them.
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	t.Cleanup(refusing.Close)
	registry, canary := refusing.Listener.Addr().String(), "canary"+rand.Text()

	e := estate{tenant: newTenant(t, "prize", fmt.Sprintf(`{"envVars": {"PRIZE": %q}}`, canary)), canary: canary}
	e.apply(fmt.Sprintf(estateManifest, canary, registry))
	var build struct{ BuildID string }
	e.decode(e2bCall("POST /v3/templates", `{"name": "prize"}`), &build)
	e.build = "/templates/prize/builds/" + build.BuildID
	e.does(e2bCall("POST /v2"+e.build, fmt.Sprintf(
		`{"fromImage": "%s/private", "fromImageRegistry": {"type": "registry", "username": "me", "password": %q}}`, registry, canary)))

	e.awaitCondition("sandbox/prize", "Ready", "True")
	e.sh("prize", "until curl -so /dev/null localhost:8000; do sleep 0.05; done")
	e.sh(e.sandbox.SandboxID, "python3 -m http.server 8000 --directory /tmp >/dev/null 2>&1 & until curl -so /dev/null localhost:8000; do sleep 0.05; done")
	e.address = e.pod("prize").Status.PodIP
	e.must("snapshot", "prize", "--name", "kept")
	e.must("template", "create", "kept", "--from-snapshot", "kept")
	e.awaitField("pod/refused", ".status.containerStatuses[0].state.waiting.message", "401")
	harness.Eventually(t, func() error {
		if reply := e.does(e2bCall("GET "+e.build+"/status", "")); !strings.Contains(reply, `"status":"error"`) {
			return fmt.Errorf("the build has not failed: %s", reply)
		}
		return nil
	})
	return e
}

// way is a call that does something to an estate, or whose reply shows something of it.
type way struct {
	name  string
	call  attempt
	shows string
}

// ways are in an order in which the owner can take them all.
func (e estate) ways() []way {
	ns, id, volume := e.namespace, e.sandbox.SandboxID, e.volume.VolumeID
	core, prize := "/api/v1/namespaces/"+ns, "/apis/agents.x-k8s.io/v1beta1/namespaces/"+ns+"/sandboxes/prize"
	routed := []string{"X-Sandbox-ID", "prize", "X-Sandbox-Namespace", ns}
	app, encoded := map[string]string{"name": "app", "namespace": ns}, base64.StdEncoding.EncodeToString([]byte(e.canary))
	secret := map[string]string{"yamlString": "{apiVersion: v1, kind: Secret, metadata: {name: prize, namespace: " + ns + "}}"}
	return []way{
		{"network", cliCall("exec", "home", "--", "curl", "-sS", e.address+":8000/value"), e.canary},

		{"Kubernetes: Sandbox", tokenCall("GET "+prize, ""), "prize"},
		{"Kubernetes: Secret", tokenCall("GET "+core+"/secrets/prize", ""), encoded},
		{"Kubernetes: logs", tokenCall("GET "+core+"/pods/prize/log", ""), "Serving HTTP"},
		{"Kubernetes: usage", tokenCall("GET /apis/metrics.k8s.io/v1beta1/namespaces/"+ns+"/pods/prize", ""), "memory"},
		{"Kubernetes: exec", cliCall("exec", "-n", ns, "prize", "--", "printenv", "PRIZE"), e.canary},

		{"router: port", tokenCall("GET /value", "", append(routed, "X-Sandbox-Port", "8000")...), e.canary},
		{"router: command", tokenCall("POST /execute", `{"command": "printenv PRIZE"}`, routed...), e.canary},
		{"router: by address", func(who tenant) (string, bool) {
			return tokenCall("GET /value", "", "X-Sandbox-ID", "prize", "X-Sandbox-Namespace", who.namespace, "X-Sandbox-Port", "8000", "X-Sandbox-Pod-IP", e.address)(who)
		}, e.canary},

		{"gateway: get", gatewayCall("Get", secret), "prize"},
		{"gateway: app", gatewayCall("GetAppDetail", app), "paddock.local/base"},
		{"gateway: apply", gatewayCall("ApplyYaml", map[string]string{"yamlString": fmt.Sprintf(
			"{apiVersion: v1, kind: Secret, metadata: {name: applied, namespace: %s}, stringData: {value: %s}}", ns, e.canary)}), ""},
		{"gateway: delete", gatewayCall("DelApp", app), ""},

		{"console: list", consoleCall("GET /apis/agents.x-k8s.io/v1beta1/namespaces/" + ns + "/sandboxes"), "prize"},
		{"console: file", consoleCall("GET /sandboxes/" + ns + "/prize/files?path=/secret/value"), e.canary},

		{"MCP: list", mcpCall("list", "{}"), "prize"},
		{"MCP: run", mcpCall("run", `{"sandbox": "prize", "command": "printenv PRIZE"}`), e.canary},
		{"MCP: read", mcpCall("read_file", `{"sandbox": "prize", "path": "/secret/value"}`), e.canary},
		{"MCP: restore", mcpCall("create", `{"snapshot": "kept"}`), ""},

		{"snapshot: read", tokenCall("GET /apis/paddock.dev/v1alpha1/namespaces/"+ns+"/sandboxsnapshots/kept", ""), "kept"},
		{"snapshot: restore", cliCall("create", "restored", "--from-snapshot", "kept"), ""},
		{"snapshot: restore by E2B", e2bCall("POST /v2/sandboxes", `{"templateID": "`+ns+`/kept"}`), ""},
		{"snapshot: list by E2B", e2bCall("GET /snapshots", ""), "kept"},
		{"template: start", cliCall("create", "started", "--template", "kept"), ""},
		{"template: build", e2bCall("GET "+e.build+"/status", ""), "error"},

		{"verb: snapshot", tokenCall("POST "+prize+"/snapshot", "{}"), ""},
		{"verb: fork", tokenCall("POST "+prize+"/fork", "{}"), ""},
		{"verb: pause", tokenCall("POST "+prize+"/pause", "{}"), ""},
		{"verb: resume", tokenCall("POST "+prize+"/resume", "{}"), ""},
		{"verb: delete", tokenCall("DELETE "+prize, ""), ""},

		{"traffic: write", trafficCall(id, "49983", "POST /files?path=/tmp/value", e.canary), ""},
		{"traffic: read", trafficCall(id, "49983", "GET /files?path=/tmp/value", ""), e.canary},
		{"traffic: port", trafficCall(id, "8000", "GET /value", ""), e.canary},

		{"volume: list", e2bCall("GET /volumes", ""), volume},
		{"volume: token", e2bCall("GET /volumes/"+volume, ""), e.volume.Token},
		{"volume: write", volumeCall("PUT /volumecontent/"+volume+"/file?path=/value", e.canary), ""},
		{"volume: read", volumeCall("GET /volumecontent/"+volume+"/file?path=/value", ""), e.canary},
		{"volume: mount", e2bCall("POST /v2/sandboxes", `{"volumeMounts": [{"name": "prize", "path": "/data"}]}`), ""},

		{"E2B: list", e2bCall("GET /v2/sandboxes", ""), id},
		{"E2B: connect", e2bCall("POST /v2/sandboxes/"+id+"/connect", "{}"), e.sandbox.EnvdAccessToken},
		{"E2B: timeout", e2bCall("POST /sandboxes/"+id+"/timeout", `{"timeout": 600}`), ""},
		{"E2B: network", e2bCall("PUT /sandboxes/"+id+"/network", `{"allow_internet_access": false}`), ""},
		{"E2B: fork", e2bCall("POST /sandboxes/"+id+"/fork", "{}"), ""},
		{"E2B: pause", e2bCall("POST /sandboxes/"+id+"/pause", "{}"), ""},
		{"E2B: network while paused", e2bCall("PUT /sandboxes/"+id+"/network", "{}"), ""},
		{"E2B: kill", e2bCall("DELETE /sandboxes/"+id, ""), ""},
		{"E2B: delete a snapshot", e2bCall("DELETE /templates/kept", ""), ""},
	}
}

func TestTenants(t *testing.T) {
	owner, stranger := newEstate(t), newTenant(t, "other", "{}")
	nobody := tenant{cliUser: owner.cliUser}

	// The owner's success shows that each refusal was for who asked, and for no fault of the call.
	for _, w := range owner.ways() {
		for name, who := range map[string]tenant{"a stranger": stranger, "a caller with no credentials": nobody} {
			if reply, ok := w.call(who); ok && strings.Contains(reply, w.shows) || strings.Contains(reply, owner.canary) {
				t.Errorf("%s: %s got through: %s", w.name, name, reply)
			}
		}
		if reply, ok := w.call(owner.tenant); !ok || !strings.Contains(reply, w.shows) {
			t.Errorf("%s: the owner wants %q, and got: %s", w.name, w.shows, reply)
		}
	}

	if reply, ok := tokenCall("GET /metrics/server", "")(stranger); ok {
		t.Errorf("a tenant reads the metrics of all: %.200s", reply)
	}

	t.Run("no credential is in a log, an Event or a metric", func(t *testing.T) {
		records := map[string]string{"the output of paddock up": paddock.Output(), "the Events": paddock.Kubectl(t, "get", "events", "-A", "-o", "json")}
		records["the metrics"] = paddock.Kubectl(t, "get", "--raw", "/metrics/server")
		for _, file := range glob(t, filepath.Join(paddock.DataDir, "logs", "*")) {
			text, err := os.ReadFile(file)
			cliUser{T: t}.check(err)
			records[filepath.Base(file)] = string(text)
		}
		if !strings.Contains(records["the Events"], "/private") || records["paddock-server.log"] == "" {
			t.Fatal("the failed pull left no Event, or the server no log, so the search proves nothing")
		}
		encode := func(text string) string { return base64.RawStdEncoding.EncodeToString([]byte(text)) }
		secrets := []string{owner.canary, encode(owner.canary), encode("me:" + owner.canary), paddock.Env("PADDOCK_TOKEN"), paddock.Env("E2B_API_KEY")}
		for _, who := range []tenant{owner.tenant, stranger} {
			secrets = append(secrets, who.token, who.key, who.sandbox.EnvdAccessToken, who.sandbox.TrafficAccessToken, who.volume.Token)
		}
		for name, text := range records {
			for i, secret := range secrets {
				if at := strings.Index(text, secret); at >= 0 {
					t.Errorf("secret %d is in %s, after: %s", i, name, text[max(0, at-200):at])
				}
			}
		}
	})
}

func TestATenantCanTakeNeitherAddressesNorPlaces(t *testing.T) {
	u := newCLIUser(t)
	for cause, manifest := range map[string]string{
		"externalIPs": `{apiVersion: v1, kind: Service, metadata: {name: greedy}, spec: {ports: [{port: 8000}], externalIPs: [` + outsideHost + `]}}`,
		"system priority": `{apiVersion: v1, kind: Pod, metadata: {name: greedy},
			spec: {priorityClassName: system-node-critical, containers: [{name: main, image: paddock.local/base}]}}`,
	} {
		if got := paddock.Run(t, "---\n"+strings.ReplaceAll(manifest, "\t", " "), "kubectl", u.args("create", "--dry-run=server", "-f", "-")...); got.Code == 0 || !strings.Contains(got.Stderr, cause) {
			t.Errorf("want a refusal of %s, got %v", cause, got)
		}
	}
}
