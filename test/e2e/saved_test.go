package e2e

import (
	_ "embed"
	"fmt"
	"path"
	"strings"
	"testing"
)

//go:embed testdata/holder.py
var holder string

// hold starts a process in the sandbox "box" that holds the kinds of kernel object that holder.py knows
// by these names. wrapper is a command to run it under.
func (u cliUser) hold(name, wrapper, kinds string) {
	u.Helper()
	paddock.Must(u, holder, "paddock", u.args("exec", "-i", "box", "--", "sh", "-ec", fmt.Sprintf(`
		mkdir -p /held; cat >/holder.py
		setsid %[2]s python3 /holder.py /held/%[1]s %[3]s >/%[1]s.log 2>&1 &
		until [ -S /held/%[1]s ]; do kill -0 $! || { cat /%[1]s.log >&2; exit 1; }; sleep 0.05; done`, name, wrapper, kinds))...)
}

// stillHolds has each holder of a sandbox check its objects.
func (u cliUser) stillHolds(sandbox, when string) {
	u.Helper()
	const ask = `
import socket, sys
for path in sys.argv[1:]:
    client = socket.socket(socket.AF_UNIX)
    client.connect(path)
    if (answer := client.makefile().read()) != "intact":
        print(path, answer)`
	if lost := u.must("exec", sandbox, "--", "sh", "-c", `python3 -c "$0" /held/*`, ask); lost != "" {
		u.Fatalf("%s %s:\n%s", sandbox, when, lost)
	}
}

// survivesCaptures checks "box" as the source of snapshots, and after two restores in a row.
func (u cliUser) survivesCaptures() {
	u.Helper()
	u.stillHolds("box", "before any capture")
	u.must("snapshot", "box")
	u.must("snapshot", "box")
	u.stillHolds("box", "after two snapshots")
	for _, when := range []string{"after a resume", "after a second resume"} {
		u.must("pause", "box")
		u.must("resume", "box")
		u.stillHolds("box", when)
	}
}

func (u cliUser) survivesAFork() (child string) {
	u.Helper()
	child = path.Base(u.must("fork", "box", "-o", "name"))
	u.stillHolds(child, "as a fork")
	u.stillHolds("box", "after a fork")
	return child
}

// createNetAdmin makes a sandbox whose root may change its own network.
func (u cliUser) createNetAdmin(name string) {
	u.Helper()
	u.apply(`
apiVersion: agents.x-k8s.io/v1beta1
kind: Sandbox
metadata: {name: ` + name + `}
spec:
  podTemplate:
    spec:
      containers:
      - name: main
        image: paddock.local/base
        command: [sleep, infinity]
        securityContext: {capabilities: {add: [NET_ADMIN, SYS_ADMIN]}}
`)
	u.awaitCondition("sandbox/"+name, "Ready", "True")
}

func TestNestedNetworkNamespacesSurvive(t *testing.T) {
	u := newCLIUser(t)
	u.must("create", "box")
	u.hold("plain", "unshare -Urn", "loopback unix_sockets")
	u.hold("down", "unshare -Urn", "loopback_down")
	u.hold("configured", "unshare -Urn", "loopback added_addresses bridge tun sysctls raw_sockets netlink")
	// Namespaces also come and go while the sandbox is saved, with sockets that linger.
	u.must("exec", "box", "--", "sh", "-c", `setsid sh -c 'while unshare -Urn sh -ec "$0"; do touch /round; sleep 0.1; done' "$0" >/dev/null 2>&1 &`,
		`ip link set lo up; ip link add near type veth peer name far
		perl -MIO::Socket::INET -e '$l = IO::Socket::INET->new(LocalPort => 80, Listen => 1); IO::Socket::INET->new("127.0.0.1:80") && $l->accept or die'`)
	const goesOn = `rm -f /round; timeout 30 sh -c 'until [ -e /round ]; do sleep 0.1; done'`
	u.survivesCaptures()
	u.sh(u.survivesAFork(), goesOn)

	// Namespaces that were restored can also end.
	u.sh("box", "pkill python3; while pgrep python3; do sleep 0.05; done")
	u.must("pause", "box")
	u.must("resume", "box")
	u.sh("box", goesOn)
}

func TestARestoredSandboxSurvivesFragments(t *testing.T) {
	t.Parallel() // The kernel keeps a fragment for 30 s.
	u := newCLIUser(t)
	u.must("create", "box")
	u.hold("nested", "unshare -Urn", "loopback lone_fragment")
	u.must("pause", "box")
	u.must("resume", "box")
	u.stillHolds("box", "after a resume")
}

func TestChangesToASandboxsOwnNetworkSurvive(t *testing.T) {
	u := newCLIUser(t)
	u.createNetAdmin("box")
	u.hold("root", "", "loopback hostname added_addresses address_on_eth0 bridge tun sysctls netlink")
	u.survivesCaptures()
	u.survivesAFork()
}

func TestSocketsOnTheSandboxsAddressMoveToItsNewOne(t *testing.T) {
	u := newCLIUser(t)
	u.must("create", "box")
	u.must("create", "neighbour")
	u.hold("own", "", "hostname reserved_port")
	u.sh("box", `mkdir /site; echo source >/site/name
		setsid python3 -m http.server 8000 --bind "$(hostname)" --directory /site >/dev/null 2>&1 &
		until curl -s "$(hostname):8000" >/dev/null; do sleep 0.05; done`)
	u.survivesCaptures()

	child := u.survivesAFork()
	u.sh(child, "echo fork >/site/name")
	get := func(from, host string) string { return u.sh(from, "curl -sS -m 20 "+host+":8000/name") }
	source, fork := u.pod("box").Status.PodIP, u.pod(child).Status.PodIP
	u.equal("the fork by its hostname", get(child, child), "fork")
	u.equal("the fork from outside", get("neighbour", fork), "fork")
	u.equal("the source from outside", get("neighbour", source), "source")
	u.equal("the source from its fork, which once had that address", get(child, source), "source")
}

func TestAForkHasNoneOfItsSourcesOutsideConnections(t *testing.T) {
	u := newCLIUser(t)
	u.must("create", "box")
	u.must("create", "server", "--", "python3", "-c", `
import socket
client = socket.create_server(("", 8000)).accept()[0]
while True: client.sendall(client.recv(100))`)
	u.sh("box", `mkfifo /ask /answer; setsid bash -c '
		trap "" PIPE; until command exec 3<>/dev/tcp/`+u.pod("server").Status.PodIP+`/8000; do sleep 0.05; done
		while read -r word </ask; do { echo "$word" >&3 && read -r word <&3 && echo "$word"; } >/answer 2>&1; done' >/dev/null 2>&1 &`)
	const ask = "echo connected >/ask; cat /answer"
	u.equal("the source", u.sh("box", ask), "connected")
	if got := u.sh(u.must("fork", "box", "-o", "name"), ask); !strings.Contains(got, "Connection reset") {
		t.Errorf("its fork: got %q, want a reset", got)
	}
	u.equal("the source afterwards", u.sh("box", ask), "connected")
}

func TestAReadThatARestoreCutsShortIsFollowedByTheReset(t *testing.T) {
	u := newCLIUser(t)
	u.must("create", "box")
	u.must("create", "server", "--", "python3", "-c", `
import socket
client = socket.create_server(("", 8000)).accept()[0]
client.sendall(b"first")
client.recv(1)`)
	u.sh("box", `setsid python3 -uc '
import fcntl, select, socket, termios, threading, time
while (server := socket.socket()).connect_ex(("`+u.pod("server").Status.PodIP+`", 8000)): time.sleep(0.05)
select.select([server], [], [])
def report():
    while any(fcntl.ioctl(server, termios.FIONREAD, bytes(4))): time.sleep(0.05)
    open("/waiting", "w")
threading.Thread(target=report).start()
print(server.recv(10, socket.MSG_WAITALL))
try: print(server.recv(10))
except OSError as error: print(error.strerror)
open("/done", "w")' >/out 2>&1 &
		until [ -e /waiting ]; do sleep 0.05; done`)
	got := u.sh(u.must("fork", "box", "-o", "name"), "until [ -e /done ]; do sleep 0.05; done; cat /out")
	u.equal("the fork's reads", got, "b'first'\nConnection reset by peer")
}

func TestKernelObjectsSurvive(t *testing.T) {
	u := newCLIUser(t)
	u.must("create", "box")
	u.hold("plain", "", "files unused_files unix_sockets events terminal ipc blocked_calls partial_transfers traced")
	u.hold("nested", "unshare -Urmipf --mount-proc", "mounts ipc events")
	u.survivesCaptures()
	u.survivesAFork()
}

func TestAFUSEMountSurvives(t *testing.T) {
	u := newCLIUser(t)
	u.createNetAdmin("box")
	u.hold("fuse", "unshare -m", "fuse")
	u.survivesCaptures()
}

func TestOpenFilesOnVolumesSurvive(t *testing.T) {
	u := newCLIUser(t)
	u.kubectl("create", "configmap", "config", "--from-literal=setting=value")
	u.apply(`
apiVersion: agents.x-k8s.io/v1beta1
kind: Sandbox
metadata: {name: box}
spec:
  volumeClaimTemplates:
  - metadata: {name: claim}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 16Mi}}}
  podTemplate:
    spec:
      volumes: [{name: config, configMap: {name: config}}, {name: scratch, emptyDir: {}}]
      containers:
      - name: main
        image: paddock.local/base
        command: [sleep, infinity]
        volumeMounts: [{name: claim, mountPath: /claim}, {name: config, mountPath: /config}, {name: scratch, mountPath: /scratch}]
`)
	u.awaitCondition("sandbox/box", "Ready", "True")
	u.hold("volumes", "", "files_on_volumes")
	u.survivesCaptures()

	u.kubectl("patch", "configmap/config", "-p", `{"data":{"setting":"replaced"}}`)
	u.sh("box", "until grep -q replaced /config/setting; do sleep 0.05; done")
	u.refuses(`"setting" on a volume has been replaced`, "pause", "box")
	u.stillHolds("box", "after a refused pause")
}

func TestWhatASnapshotCannotHoldIsRefused(t *testing.T) {
	u := newCLIUser(t)
	u.createNetAdmin("box")
	u.hold("bystander", "unshare -Urn", "loopback bridge")
	refused := func(cause string) {
		t.Helper()
		for _, verb := range []string{"pause", "snapshot", "fork"} {
			u.refuses(cause, verb, "box")
			u.stillHolds("box", "after a refused "+verb)
		}
	}

	u.hold("firewall", "unshare -Urn", "iptables")
	refused("has iptables rules")
	u.sh("box", "pkill -f '[/]held/firewall'; while pgrep -f '[/]held/firewall'; do sleep 0.05; done; rm /held/f*")

	mtu := u.sh("box", "ip link show eth0 | grep -o 'mtu [0-9]*'; ip link set eth0 mtu 1280")
	refused("eth0 has an MTU of 1280")
	u.sh("box", "ip link set eth0 "+mtu)

	u.survivesCaptures()
}
