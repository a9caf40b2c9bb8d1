package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// One neighbour of the host, which the test makes, has the first two addresses. The first is from a
// range for documentation, and plays the internet.
const (
	outsideHost = "198.51.100.2"
	privateHost = "192.168.88.2"
	ownHost     = "198.51.100.1"
)

func (u cliUser) onHost(script string) {
	u.Helper()
	if out, err := exec.Command("sh", "-ec", script).CombinedOutput(); err != nil {
		u.Fatalf("%s: %v: %s", script, err, out)
	}
}

// listen accepts connections at port 8000 of an address in this thread's network namespace.
func (u cliUser) listen(address string) {
	u.Helper()
	listener, err := net.Listen("tcp4", address+":8000")
	u.check(err)
	u.Cleanup(func() { listener.Close() })
}

// makeHosts has outsideHost, privateHost and ownHost listen on port 8000.
func (u cliUser) makeHosts() {
	u.Helper()
	runtime.LockOSThread() // A failure leaves it locked, and so ends the thread.
	home, err := os.Open("/proc/thread-self/ns/net")
	u.check(err)
	defer home.Close()
	u.check(unix.Unshare(unix.CLONE_NEWNET))
	u.onHost(fmt.Sprintf(`ip link add lan type veth peer name lan netns /proc/%d/fd/%d; ip link set lan up
		ip address add %s/24 dev lan; ip address add %s/24 dev lan`, os.Getpid(), home.Fd(), outsideHost, privateHost))
	u.listen("0.0.0.0")
	u.check(unix.Setns(int(home.Fd()), unix.CLONE_NEWNET))
	runtime.UnlockOSThread()

	u.onHost("ip link set lan up; ip address add " + ownHost + "/24 dev lan; ip address add 192.168.88.1/24 dev lan")
	u.Cleanup(func() { u.onHost("ip link delete lan") })
	u.listen(ownHost)
}

// knock prints, for each host that it is given, whether port 8000 is open. "dns" asks the cluster's.
const knock = `
import socket, sys
def knock(host):
    try:
        if host == "dns":
            socket.gethostbyname("kubernetes.default.svc.cluster.local.")
        else:
            socket.create_connection((host, 8000), 20).close()
        return "open"
    except TimeoutError:
        return "silent"
    except OSError:
        return "shut"
print(*map(knock, sys.argv[1:]), flush=True)
`

func (u cliUser) finds(sandbox, want string, hosts ...string) {
	u.Helper()
	u.equal(sandbox+" knocks at "+strings.Join(hosts, " "), u.must(append([]string{"exec", sandbox, "--", "python3", "-c", knock}, hosts...)...), want)
}

func TestNetworkDefaults(t *testing.T) {
	u, stranger := newCLIUser(t), newCLIUser(t)
	u.makeHosts()
	u.createCounter("peer", 1)
	stranger.createCounter("foreign", 1)
	hosts := []string{outsideHost, privateHost, ownHost, u.pod("peer").Status.PodIP, stranger.pod("foreign").Status.PodIP}

	u.must("create", "plain")
	u.finds("plain", "open shut shut open shut", hosts...)
	u.finds("plain", "open", "dns")

	u.must("template", "create", "base", "--", "python3", "-c", counter, "1")
	u.must("create", "managed", "--template", "base")
	u.awaitCounter("managed")
	u.finds("managed", "open shut shut shut shut", hosts...)
	u.finds("plain", "shut", u.pod("managed").Status.PodIP)
}

func TestATemplatesPolicyHoldsFromTheFirstPacketAndInForks(t *testing.T) {
	u := newCLIUser(t)
	u.makeHosts()
	// Each policy reverses the defaults, so that a moment without it would show.
	template := func(name, moreEgress string) string {
		return fmt.Sprintf(`apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata: {name: %[1]s}
spec:
  networkPolicy:
    egress: [{to: [{ipBlock: {cidr: %[2]s/32}}], ports: [{port: 8000}]}%[4]s]
  podTemplate:
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: main
          image: paddock.local/base
          command: [bash, -c, "for host in %[3]s %[2]s; do { : >/dev/tcp/$host/8000; } 2>/dev/null && echo open || echo shut; done; exec sleep infinity"]
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata: {name: %[1]s}
spec: {replicas: 1, sandboxTemplateRef: {name: %[1]s}}
`, name, privateHost, outsideHost, moreEgress)
	}
	const clusterDNS = `, {to: [{namespaceSelector: {}, podSelector: {matchLabels: {k8s-app: kube-dns}}}], ports: [{protocol: UDP, port: 53}]}`
	u.apply(template("deaf", "") + "---\n" + template("resolving", clusterDNS))

	for pool, dns := range map[string]string{"deaf": "shut", "resolving": "open"} {
		name := u.must("claim", pool)
		u.await("shut\nopen\n", "logs", name)
		_, child, _ := strings.Cut(u.must("fork", name, "-o", "name"), "/")
		for _, sandbox := range []string{name, child} {
			u.finds(sandbox, "shut open "+dns, outsideHost, privateHost, "dns")
		}
	}
}

func TestAPoolFromASnapshotHoldsWarmMemory(t *testing.T) {
	u := newCLIUser(t)
	identity := u.createCounter("prepared", 8)
	u.must("snapshot", "prepared", "--name", "warm")
	u.must("rm", "prepared")
	u.must("template", "create", "warm", "--from-snapshot", "warm")
	u.must("pool", "create", "warm", "--template", "warm", "--size", "2")
	for range 3 { // The third comes from a refill, or starts cold.
		u.counts(u.must("claim", "warm"), identity, 2)
	}
}
