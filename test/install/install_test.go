package install

import (
	"fmt"
	"strings"
	"testing"
)

const (
	nextVersion = "v999.0.0"
	nextImage   = "paddock.local/paddock:" + nextVersion

	// counter lives in memory alone: it answers each request with one more than the last.
	counter = `import http.server as h, itertools
n = itertools.count(1)
class H(h.BaseHTTPRequestHandler):
    def do_GET(s): s.send_response(200); s.end_headers(); s.wfile.write(b"%d" % next(n))
h.HTTPServer(("", 8000), H).serve_forever()`

	hostState = `ip -o link | grep -o ' paddock[^:@]*'; ip route | grep 100.80; nft list tables | grep paddock; grep -E ' \S*/paddock-node\S* ' /proc/mounts
		ls -d /run/paddock "$CLUSTER_DIR/paddock-node" 2>/dev/null; grep -lE '^runsc-(sandbox|gofer)' /proc/[0-9]*/cmdline 2>/dev/null`
	clusterState = `kubectl get -A -o name nodes,namespaces,crds,clusterroles,clusterrolebindings,runtimeclasses,storageclasses,persistentvolumes,` +
		`validatingadmissionpolicies,validatingadmissionpolicybindings,leases,pods,csr | grep -E 'csr-|paddock|agents|crossplane|repairman'`
)

func count(sandbox string) string {
	return "paddock exec " + sandbox + " -- curl -fsS --retry 20 --retry-connrefused --retry-delay 1 localhost:8000"
}

func TestLife(t *testing.T) {
	prepareCluster(t)
	built := make(chan error, 1)
	go func() { built <- buildNext(nextVersion) }()
	version := strings.Fields(sh(t, "paddock version"))[1]

	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"install", func(t *testing.T) { install(t, version) }},
		{"scrape", scrape},
		{"fork", fork},
		{"network", network},
		{"share the host", shareHost},
		{"upgrade", func(t *testing.T) {
			if err := <-built; err != nil {
				t.Fatal(err)
			}
			upgrade(t)
		}},
		{"refuse the downgrade", func(t *testing.T) { refuseDowngrade(t, version) }},
		{"uninstall", uninstall},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

func expectStatus(t *testing.T, want string) {
	t.Helper()
	expect(t, `kubectl get installation paddock -o jsonpath='{.status.phase} {.status.operatorVersion} {.status.targetVersion} {.status.observedVersion} {.status.conditions[*].status}'`, want)
}

// installation has the optional parts all on or all off.
func installation(parts bool) string {
	return fmt.Sprintf(`apiVersion: paddock.dev/v1alpha1
kind: Installation
metadata: {name: paddock}
spec: {node: {dataDir: %s/paddock-node}, compositions: %[2]v, gateway: %[2]v, maintenance: %[2]v}`, kube.Dir, parts)
}

func install(t *testing.T, version string) {
	adopted := inherit(t)
	feed(t, installation(true), "paddock", "install", "-f", "-", "--timeout=3m")
	adopted()
	expectStatus(t, fmt.Sprintf("Deployed %[1]s %[1]s %[1]s True False False", version))
	sh(t, "paddock status")
}

// scrape reads metrics as Prometheus would: from a Pod of the server, with a token and the authority.
func scrape(t *testing.T) {
	sh(t, `kubectl create serviceaccount prometheus
kubectl create clusterrolebinding prometheus --clusterrole paddock:metrics-reader --serviceaccount default:prometheus`)
	const get = `kubectl --kubeconfig /dev/null --token "$(kubectl create token prometheus)" --tls-server-name paddock-server.paddock-system.svc \
--server "https://$(kubectl -n paddock-system get pods -l app.kubernetes.io/name=paddock-server -o jsonpath={.items[0].status.podIP}):7443" \
--certificate-authority "$CLUSTER_DIR/authority" get --raw `
	sh(t, `kubectl -n paddock-system get configmap paddock-authority -o 'jsonpath={.data.ca\.crt}' >"$CLUSTER_DIR/authority"`)
	expect(t, get+"/metrics/server | grep -c ^paddock_build_info", "1")
	expect(t, get+"/metrics/nodes/node-1-paddock | grep ^paddock_node_sandboxes", "paddock_node_sandboxes 0")
	expect(t, "kubectl get --raw /api/v1/nodes/node-1-paddock/proxy/readyz", `{"status":"ok"}`)
}

func fork(t *testing.T) {
	feed(t, files, "kubectl", "create", "-f", "-")
	sh(t, "kubectl create rolebinding editor --clusterrole=edit --serviceaccount=default:default")
	feed(t, "", "paddock", "create", "running", "--", "python3", "-c", counter)
	expect(t, count("running"), "1")
	child := sh(t, "paddock fork running -o name")
	expect(t, count(child), "2")
	expect(t, count("running"), "2")
	sh(t, "paddock rm "+child)

	feed(t, "", "paddock", "create", "paused", "--", "python3", "-c", counter)
	expect(t, count("paused"), "1")
	sh(t, "paddock pause paused")
	readThroughEachServer(t)
}

// neighbours are a Service for a sandbox, and an ordinary Pod with a Service in each of two namespaces.
const neighbours = `kubectl label pod running app=counter
kubectl create service clusterip counter --tcp=80:8000
kubectl create namespace other
for namespace in default other; do
  until kubectl -n $namespace run web --image=local.test/busybox:1 --port=80 --expose -- sh -c 'echo web >/tmp/index.html; exec httpd -f -h /tmp'; do
    kubectl -n $namespace delete service web --ignore-not-found; sleep 0.2
  done
done`

func network(t *testing.T) {
	sh(t, neighbours)
	const curl, wget = "paddock exec running -- curl -sS -m 5 ", " exec web -- wget -qO- "
	expect(t, curl+"web", "web")
	sh(t, curl+"-k https://kubernetes/livez")
	service := sh(t, "kubectl get service counter -o jsonpath={.spec.clusterIP}")
	expect(t, "kubectl"+wget+service, "3")

	expect(t, "kubectl -n other"+wget+"localhost", "web")
	expect(t, "kubectl -n other get endpointslices -o jsonpath={..ready}", "true")
	refused(t, curl+"web.other", "connect to")
	refused(t, "kubectl -n other"+wget+service, "refused")
	refused(t, curl+"-k https://10.250.0.1:10250", "connect to")
}

func shareHost(t *testing.T) {
	expect(t, "kubectl get pods -A --field-selector spec.nodeName=node-1-paddock -o name", "pod/files\npod/running")
	sh(t, `kubectl apply -f - <<<'{"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "everywhere"}, "spec": {"selector": {"matchLabels": {"a": "b"}},
		"template": {"metadata": {"labels": {"a": "b"}}, "spec": {"nodeSelector": {"paddock.dev/node": "true"}, "tolerations": [{"operator": "Exists"}],
		"containers": [{"name": "main", "image": "paddock.local/base"}]}}}}'`)
	expect(t, "kubectl get events --field-selector reason=FailedDaemonPod -o name | grep -c -m1 everywhere", "1")
	sh(t, "kubectl delete daemonset everywhere")

	const cordoned = "kubectl get node node-1-paddock -o jsonpath={.spec.unschedulable}"
	sh(t, "kubectl cordon node-1")
	expect(t, cordoned, "true")
	sh(t, "kubectl uncordon node-1")
	expect(t, cordoned, "")
}

const (
	leader = "kubectl -n paddock-system get lease paddock-server -o jsonpath={.spec.holderIdentity}"
	// workloads tells the Pods of the server and the node from any others.
	workloads = "kubectl -n paddock-system get pods -l app.kubernetes.io/managed-by=paddock-operator --field-selector status.phase=Running -o jsonpath='{.items[*].spec.containers[0].image}'"
)

func upgrade(t *testing.T) {
	const incarnation = "kubectl get pod running -o jsonpath='{.metadata.uid} {.status.podIP} {..restartCount}'"
	before, oldLeader := sh(t, incarnation), sh(t, leader)
	feed(t, installation(false), "paddock", "install", "-f", "-", "--timeout=3m", "--image", nextImage)
	expectStatus(t, fmt.Sprintf("Deployed %[1]s %[1]s %[1]s True False False", nextVersion))
	expect(t, workloads, strings.Join([]string{nextImage, nextImage, nextImage}, " "))
	expect(t, "kubectl get node node-1-paddock -o jsonpath={.status.nodeInfo.containerRuntimeVersion}", "paddock://"+nextVersion)

	expect(t, incarnation, before)
	expect(t, count("running"), "4")
	expect(t, "paddock exec running -- curl -sS -m 5 web", "web")
	sh(t, "paddock resume paused")
	expect(t, count("paused"), "2")
	readThroughEachServer(t)
	expect(t, "kubectl get roles,clusterroles -A -o name | grep -E 'paddock:.*(gateway|definer|maintenance)'", "")
	if sh(t, leader) == oldLeader {
		t.Error("a server that has gone is still the leader")
	}
}

func refuseDowngrade(t *testing.T, version string) {
	before := sh(t, workloads)
	refused(t, "paddock install --timeout=3m", "older than the installed "+nextVersion)
	expectStatus(t, fmt.Sprintf("Error %s %[2]s %[2]s True False True", version, nextVersion))
	refused(t, "paddock status", "DowngradeRefused")
	expect(t, workloads, before)
	expect(t, count("running"), "5")

	sh(t, "paddock install --timeout=3m --image "+nextImage)
	expectStatus(t, fmt.Sprintf("Deployed %[1]s %[1]s %[1]s True False False", nextVersion))
}

func uninstall(t *testing.T) {
	refused(t, "paddock uninstall", "sandboxes (4), volumes on Paddock nodes (1)")
	if held := sh(t, "{ "+hostState+"; } | wc -l"); held == "0" {
		t.Fatal("the check of the host sees nothing while Paddock is there")
	}
	sh(t, "paddock uninstall --delete-sandboxes --timeout=3m")
	expect(t, clusterState, "")
	expect(t, hostState, "")
}
