package up

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"paddock.dev/paddock/test/harness"
)

func start(t *testing.T) *harness.Paddock {
	t.Helper()
	p := harness.NewForTest(t)
	check(t, p.Start())
	return p
}

// keeper tells whoever connects a value that exists only in its memory.
const keeper = `
import socket, uuid
value = uuid.uuid4().hex.encode()
server = socket.create_server(("", 8000))
while True:
    with server.accept()[0] as client:
        client.sendall(value)
`

// createKeeper makes a sandbox that runs keeper, and returns its value.
func createKeeper(t *testing.T, p *harness.Paddock, name string) (value string) {
	t.Helper()
	p.CLI(t, "create", name, "--", "python3", "-c", keeper)
	harness.Eventually(t, func() (err error) {
		value, err = ask(t, p, name, "127.0.0.1")
		return err
	})
	return value
}

// ask has a sandbox connect to the keeper at host.
func ask(t *testing.T, p *harness.Paddock, name, host string) (string, error) {
	t.Helper()
	result := p.Run(t, "", "paddock", "exec", name, "--", "bash", "-c", `cat </dev/tcp/"$0"/8000`, host)
	if result.Code != 0 || result.Stdout == "" {
		return "", fmt.Errorf("asking %s from %s: %v", host, name, result)
	}
	return result.Stdout, nil
}

func wantValue(t *testing.T, p *harness.Paddock, name, want string) {
	t.Helper()
	if got := must(ask(t, p, name, "127.0.0.1"))(t); got != want {
		t.Errorf("%s holds %s, want %s: its memory was lost", name, got, want)
	}
}

func field(t *testing.T, p *harness.Paddock, object, path string) string {
	t.Helper()
	return p.Kubectl(t, "get", object, "-o", "jsonpath={"+path+"}")
}

func shell(t *testing.T, script string, args ...string) string {
	t.Helper()
	output, err := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, output)
	}
	return string(output)
}

// hostState describes what Paddock changes on the host while it runs.
func hostState(t *testing.T, p *harness.Paddock) string {
	t.Helper()
	return shell(t, `ip -o link; ip -o address; ip route show table all; nft list ruleset
		cat /proc/sys/net/ipv4/ip_forward; grep -F "$1" /proc/self/mountinfo || true`, p.DataDir) +
		fmt.Sprintln(p.Processes())
}

func signalComponent(t *testing.T, p *harness.Paddock, text string, signal os.Signal) {
	t.Helper()
	pid := p.Component(text)
	if pid == 0 {
		t.Fatalf("no process has %q in its command line", text)
	}
	check(t, must(os.FindProcess(pid))(t).Signal(signal))
}
