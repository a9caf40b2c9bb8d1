package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const webApp = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: %s}
spec:
  selector: {matchLabels: {run: web}}
  template:
    metadata: {labels: {run: web}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: paddock.local/base
          command: [python3, -m, http.server, "8000", --directory, /etc]
          readinessProbe: {tcpSocket: {port: 8000}, periodSeconds: 1}
`

// gateway makes a call with grpcurl that has to succeed, and returns the reply.
func (u cliUser) gateway(method string, request map[string]string) string {
	u.Helper()
	body, err := json.Marshal(request)
	u.check(err)
	reply, err := exec.CommandContext(u.Context(), filepath.Join(paddock.Bin, "..", ".cache", "conda", "bin", "grpcurl"), "-plaintext",
		"-H", "authorization: Bearer "+paddock.Env("PADDOCK_TOKEN"), "-d", string(body), paddock.Env("PADDOCK_GATEWAY"), "kubernetes.kubernetes/"+method).CombinedOutput()
	if err != nil || !strings.Contains(string(reply), `"code": "200"`) {
		u.Fatalf("%s: %v: %s", method, err, reply)
	}
	return string(reply)
}

func TestGatewayRunsAnApp(t *testing.T) {
	u := newCLIUser(t)
	text, web := fmt.Sprintf(webApp, u.namespace), map[string]string{"name": "web", "namespace": u.namespace}
	u.gateway("ApplyYaml", map[string]string{"yamlString": text})
	u.awaitField("deployment/web", ".status.readyReplicas", "1")
	if page := u.kubectl("exec", "deployment/web", "--", "curl", "-sS", "http://127.0.0.1:8000/passwd"); !strings.Contains(page, "root:") {
		t.Errorf("the app served %q", page)
	}
	if pods := u.gateway("getAppPodsByAppName", web); !strings.Contains(pods, `"phase": "Running"`) {
		t.Errorf("got Pods %s", pods)
	}
	u.prints(`NAME.*\nweb-\S+ +1/1 +Running.*`, "app", "pods", "web")
	u.gateway("PauseDeployment", web)
	u.prints(`NAME.*\nweb +Deployment +Paused.*`, "app", "ls")
	u.kubectl("wait", "--for=delete", "pods", "--selector=run=web", "--timeout=60s")
	u.prints("app/web started", "app", "start", "web")
	u.awaitField("deployment/web", ".status.readyReplicas", "1")

	// The same cluster under another name is reached as any other would be.
	u.prints("cluster/again added", "cluster", "add", "again", paddock.Env("KUBECONFIG"))
	u.prints(`NAME.*\nlocal .*\nagain +https://.*`, "cluster", "ls")
	if detail := u.gateway("GetAppDetail", web); !strings.Contains(detail, `"clusterName": "again"`) {
		t.Errorf("got detail %s", detail)
	}
	u.prints(`KIND.*\nDeployment +web.*`, "app", "get", "web", "--cluster", "again")
	u.prints("cluster/again removed", "cluster", "rm", "again")

	u.equal("apply", u.run(text, "app", "apply", "-").Stdout, "deployment.apps/web applied\n")
	u.prints("app/web scaled", "app", "scale", "web", "0")
	u.prints("app/web restarted", "app", "restart", "web")
	u.prints("app/web deleted", "app", "rm", "web")
	u.prints("", "app", "ls")
}
