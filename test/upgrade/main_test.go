// Package upgrade has the previous release write a data directory, and today's build open it.
// "make previous" builds that release.
package upgrade

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"paddock.dev/paddock/test/harness"
)

// machine is a Paddock whose programs can be exchanged while it is stopped.
type machine struct {
	*testing.T
	*harness.Paddock
	// root is today's checkout, and release is the previous release's.
	root, release string
}

// startRelease runs the previous release in a new data directory.
func startRelease(t *testing.T) machine {
	p := harness.NewForTest(t)
	root := filepath.Dir(p.Bin)
	m := machine{t, p, root, filepath.Join(root, ".cache", "release")}
	if _, err := os.Stat(filepath.Join(m.release, "bin", "paddock")); err != nil {
		t.Fatalf(`%v: run "make previous"`, err)
	}
	m.startFrom(m.release)
	return m
}

func (m machine) startFrom(checkout string) {
	m.Helper()
	m.Bin = filepath.Join(checkout, "bin")
	m.check(m.Start())
}

func (m machine) subtest(name string, test func(machine)) {
	m.T.Run(name, func(t *testing.T) {
		m.T = t
		test(m)
	})
}

func (m machine) check(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m machine) paddock(args ...string) string {
	m.Helper()
	return m.CLI(m.T, args...)
}

func (m machine) kubectl(args ...string) string {
	m.Helper()
	return m.Kubectl(m.T, args...)
}

func (m machine) apply(manifest string) {
	m.Helper()
	m.Must(m.T, manifest, "kubectl", "apply", "-f", "-")
}

func (m machine) sh(sandbox, script string) string {
	m.Helper()
	return m.paddock("exec", sandbox, "--", "sh", "-ec", script)
}

func (m machine) field(object, path string) string {
	m.Helper()
	return m.kubectl("get", object, "-o", "jsonpath={"+path+"}")
}

func (m machine) awaitField(object, path, want string) {
	m.Helper()
	harness.Eventually(m.T, func() error {
		if got := m.field(object, path); got != want {
			return fmt.Errorf("%s of %s is %q, want %q", path, object, got, want)
		}
		return nil
	})
}

func (m machine) matches(what, got, want string) {
	m.Helper()
	if !regexp.MustCompile("(?s)" + want).MatchString(got) {
		m.Errorf("%s: got %q, want a match of %q", what, got, want)
	}
}

// run runs a program that is not Paddock's, with the variables of "paddock env".
func (m machine) run(program string, args ...string) string {
	m.Helper()
	cmd := exec.CommandContext(m.Context(), program, args...)
	cmd.Env = m.Environ()
	output, err := cmd.CombinedOutput()
	if err != nil {
		m.Fatalf("%s %q: %v\n%s", program, args, err, output)
	}
	return string(output)
}

// sdk runs a step of test/sdk/upgrade.mjs.
func (m machine) sdk(step, file string) {
	m.Helper()
	m.run(filepath.Join(m.root, ".cache", "conda", "bin", "node"), filepath.Join(m.root, "test", "sdk", "upgrade.mjs"), step, file)
}

// counter answers each connection with an identity and a count that exist only in its memory.
const counter = `
import itertools, socket, uuid
identity, server = uuid.uuid4().hex, socket.create_server(("", 8000))
for count in itertools.count(1):
    with server.accept()[0] as client:
        client.sendall(f"{identity} {count}".encode())
`

// createCounter makes a sandbox that runs counter, and returns its identity. Its count is then 1.
func (m machine) createCounter(name string, flags ...string) (identity string) {
	m.Helper()
	m.paddock(append(append([]string{"create", name}, flags...), "--", "python3", "-c", counter)...)
	reply := m.paddock("exec", name, "--", "bash", "-c", "until cat 2>/dev/null </dev/tcp/127.0.0.1/8000; do sleep 0.05; done")
	identity, _, _ = strings.Cut(reply, " ")
	return identity
}

// counts checks a counter's next answer.
func (m machine) counts(name, identity string, count int) {
	m.Helper()
	m.matches("the answer of "+name, m.paddock("exec", name, "--", "bash", "-c", "cat </dev/tcp/127.0.0.1/8000"), fmt.Sprintf("^%s %d$", identity, count))
}
