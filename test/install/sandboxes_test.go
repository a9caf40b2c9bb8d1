package install

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

// inherited is a Sandbox on the kubelet with its Pod, as another controller leaves them.
const inherited = `kubectl apply --server-side -f deploy/crds/agents.x-k8s.io_sandboxes.yaml
until kubectl get sandboxes; do sleep 0.2; done
pod='{terminationGracePeriodSeconds: 1, containers: [{name: main, image: "local.test/busybox:1"}]}'
uid=$(kubectl create -o jsonpath={.metadata.uid} -f - <<YAML
apiVersion: agents.x-k8s.io/v1beta1
kind: Sandbox
metadata: {name: inherited}
spec: {podTemplate: {spec: $pod}}
YAML
)
kubectl create -o jsonpath='{"\n"}{.metadata.uid}' -f - <<YAML
apiVersion: v1
kind: Pod
metadata:
  name: inherited
  ownerReferences: [{apiVersion: agents.x-k8s.io/v1beta1, kind: Sandbox, name: inherited, uid: $uid, controller: true}]
spec: $pod
YAML`

// inherit returns a check that Paddock has adopted a running Sandbox as it is.
func inherit(t *testing.T) (adopted func()) {
	out := sh(t, inherited)
	uid := out[strings.LastIndex(out, "\n")+1:]
	return func() {
		expect(t, `kubectl get sandbox inherited -o jsonpath='{.status.conditions[?(@.type=="Ready")].status}'`, "True")
		expect(t, `kubectl get pod inherited -o jsonpath='{.metadata.uid} {..restartCount}'`, uid+" 0")
	}
}

// files serves a volume, which the node makes and mounts from inside its container.
const files = `apiVersion: agents.x-k8s.io/v1beta1
kind: Sandbox
metadata: {name: files}
spec:
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {storageClassName: paddock-local, accessModes: [ReadWriteOnce], resources: {requests: {storage: 32Mi}}}
  podTemplate:
    spec:
      runtimeClassName: paddock
      containers:
        - name: main
          image: paddock.local/base
          command: [sh, -c, "echo started >>/data/log; exec python3 -m http.server -d /data 8888"]
          volumeMounts: [{name: data, mountPath: /data}]
          readinessProbe: {tcpSocket: {port: 8888}, periodSeconds: 1}`

// readThroughEachServer checks that every replica reaches the sandbox files, which started just once.
func readThroughEachServer(t *testing.T) {
	sh(t, "kubectl wait --for=condition=Ready --timeout=2m sandbox/files")
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(sh(t, `kubectl -n paddock-system get configmap paddock-authority -o jsonpath='{.data.ca\.crt}'`)))
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: "paddock-server.paddock-system.svc"}}}
	token := sh(t, "kubectl create token default")
	servers := strings.Fields(sh(t, "kubectl -n paddock-system get pods -l app.kubernetes.io/name=paddock-server -o jsonpath={.items[*].status.podIP}"))
	if len(servers) != 2 {
		t.Fatalf("got servers %v, want two", servers)
	}
	for _, server := range servers {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, fmt.Sprintf("https://%s:7443/log", server), nil)
		if err != nil {
			t.Fatal(err)
		}
		req.Header = http.Header{"Authorization": {"Bearer " + token}, "X-Sandbox-Id": {"files"}}
		resp, err := client.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(resp.Body)
		if resp.Body.Close(); string(body) != "started\n" {
			t.Errorf("server %s answered %s %q (%v)", server, resp.Status, body, err)
		}
	}
}
