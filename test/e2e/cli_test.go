package e2e

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"golang.org/x/term"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	"paddock.dev/paddock/test/harness"
)

// cliUser runs paddock in a namespace of its own.
type cliUser struct {
	*testing.T
	namespace string
}

func newCLIUser(t *testing.T) cliUser { return cliUser{t, paddock.Namespace(t)} }

func (u cliUser) args(args ...string) []string { return append([]string{"-n", u.namespace}, args...) }

func (u cliUser) run(stdin string, args ...string) harness.Result {
	u.Helper()
	return paddock.Run(u, stdin, "paddock", u.args(args...)...)
}

func (u cliUser) must(args ...string) string {
	u.Helper()
	return paddock.CLI(u, u.args(args...)...)
}

func (u cliUser) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(u.Context(), 2*time.Minute)
	u.Cleanup(cancel)
	return paddock.Command(ctx, "paddock", u.args(args...)...)
}

// prints checks that a command succeeds, and that the pattern matches its whole output.
func (u cliUser) prints(pattern string, args ...string) {
	u.Helper()
	if got := u.must(args...); !regexp.MustCompile(`^(?:` + pattern + `)$`).MatchString(got) {
		u.Errorf("paddock %q printed:\n%s\nwant:\n%s", args, got, pattern)
	}
}

// refuses checks that a command fails with one line that has the cause.
func (u cliUser) refuses(cause string, args ...string) {
	u.Helper()
	got := u.run("", args...)
	if got.Code != 1 || !strings.Contains(got.Stderr, cause) || strings.Count(got.Stderr, "\n") != 1 {
		u.Errorf("paddock %q: want exit code 1 and one line with %q, got %v", args, cause, got)
	}
}

// awaitText reads until the text has come.
func (u cliUser) awaitText(r *bufio.Reader, text string) {
	u.Helper()
	var seen []byte
	for !bytes.HasSuffix(seen, []byte(text)) {
		b, err := r.ReadByte()
		if err != nil {
			u.Fatalf("waiting for %q after %q: %v", text, seen, err)
		}
		seen = append(seen, b)
	}
}

func (u cliUser) check(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func seededBytes(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // It never fails.
	return data
}

func TestCLILifeOfASandbox(t *testing.T) {
	u := newCLIUser(t)
	u.prints("sandbox/dev created", "create", "dev", "-l", "team=ml")
	u.must("exec", "dev", "--", "sh", "-c", "echo kept >/tmp/note")
	u.prints(`NAME +STATE +LEASE +PARENT +AGE\ndev +Running +- +- +\w+`, "ls")
	u.refuses(`sandbox "dev" already exists`, "create", "dev")

	u.prints("sandbox/dev paused", "pause", "dev")
	u.prints(`dev +Paused .*`, "ls", "--no-headers")
	for _, args := range [][]string{{"exec", "dev", "--", "true"}, {"logs", "dev"}, {"cp", "dev:/tmp/note", t.TempDir()}} {
		u.refuses(`sandbox "dev" is paused: run "paddock resume dev"`, args...)
	}
	u.prints("", "rm", "snapshots", "--all")
	u.refuses("goes by itself", "rm", u.must("ls", "snapshots", "-o", "name"))
	u.prints("sandbox/dev resumed", "resume", "sandbox/dev")

	children := strings.Fields(u.must("fork", "dev", "--count", "2", "--ttl", "30m", "-o", "name"))
	if len(children) != 2 {
		t.Fatalf("the fork made %q", children)
	}
	for _, child := range children {
		u.prints("kept", "exec", child, "--", "cat", "/tmp/note")
		u.prints(`\S+ +Running +(29|30)m +dev +\w+`, "ls", child, "--no-headers")
	}
	u.prints(`sandbox/\S+ created, lease (59|60)m \(until .+\), then paused`, "fork", "dev")
	u.refuses("128", "fork", "dev", "--count", "129")

	snapshot := u.must("snapshot", "dev", "--name", "prepared", "-o", "name")
	u.prints(`prepared +Ready +dev +Named +[\d.]+.iB +[\d.]+\w*B +\w+`, "ls", snapshot, "--no-headers")
	u.prints("sandbox/dev deleted", "rm", "dev")
	u.prints(`sandbox/copy created, lease .+`, "create", "copy", "--from-snapshot", snapshot, "--ttl", "1h")
	u.prints("kept", "exec", "copy", "--", "cat", "/tmp/note")

	u.prints(`(sandbox/\S+ deleted\n?){4}`, "rm", "--all")
	u.prints("snapshot/prepared deleted", "rm", "snapshot/prepared")
	if left := paddock.Kubectl(t, u.args("get", "sandboxes,pods", "-o", "name")...); left != "" {
		t.Errorf("left behind: %s", left)
	}
}

func TestASandboxIdlesWithoutSleep(t *testing.T) {
	u := newCLIUser(t)
	u.must("create", "dev", "-e", "PATH=/nowhere")
	u.prints(`agent\nps`, "exec", "dev", "--", "/bin/ps", "axo", "comm=")
}

func TestCLICreatePassesItsFlagsOn(t *testing.T) {
	u := newCLIUser(t)
	const text = `$(A) $$ a,b=c`
	printed := u.must("create", "dev", "--image", "paddock.local/base", "-e", "A=1", "--env", "B="+text,
		"--cpu", "500m", "--memory", "256Mi", "--disk", "1Gi", "-o", "json",
		"--", "sh", "-c", `echo "$0"; echo "$B"; mkfifo /tmp/more; echo ready; cat /tmp/more`, text)
	var sb agentsv1.Sandbox
	u.check(json.Unmarshal([]byte(printed), &sb))
	limits := sb.Spec.PodTemplate.Spec.Containers[0].Resources.Limits
	if got := fmt.Sprint(sb.Kind, " ", limits.Cpu(), limits.Memory(), limits.StorageEphemeral()); got != "Sandbox 500m 256Mi 1Gi" {
		t.Errorf("created %s", got)
	}

	follow := u.command("logs", "-f", "dev")
	stdout, err := follow.StdoutPipe()
	u.check(err)
	u.check(follow.Start())
	lines := bufio.NewReader(stdout)
	u.awaitText(lines, "ready\n")
	u.prints(regexp.QuoteMeta(text+"\n"+text+"\nready"), "logs", "dev")
	u.prints("ready", "logs", "dev", "--tail", "1", "-c", "main")
	u.refuses("previous", "logs", "dev", "-p")

	// The sandbox ends with its command, and may take this one with it.
	u.run("", "exec", "dev", "--", "sh", "-c", "echo later >/tmp/more")
	u.awaitText(lines, "later\n")
	u.check(follow.Wait())
}

func TestCLICreateShowsAPullAndUndoesItselfWhenInterrupted(t *testing.T) {
	u := newCLIUser(t)
	const layerSize = 1 << 20
	// The registry sends half of a layer and then stalls, so the pull is sure to be under way.
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := httptest.NewRecorder()
		images.ServeHTTP(reply, r)
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		if _, err := w.Write(reply.Body.Next(layerSize / 2)); err == nil && reply.Body.Len() > 0 {
			<-t.Context().Done()
		}
	}))
	t.Cleanup(server.Close)
	image, err := random.Image(layerSize, 1)
	u.check(err)
	config, err := image.ConfigFile()
	u.check(err)
	config.OS, config.Architecture = runtime.GOOS, runtime.GOARCH
	image, err = mutate.ConfigFile(image, config)
	u.check(err)
	reference := server.Listener.Addr().String() + "/slow"
	tag, err := name.NewTag(reference)
	u.check(err)
	u.check(remote.Write(tag, image))

	create := u.command("create", "dev", "--image", reference)
	screen, err := pty.StartWithSize(create, &pty.Winsize{Rows: 24, Cols: 60})
	u.check(err)
	defer screen.Close()
	shown := bufio.NewReader(screen)
	u.awaitText(shown, "\x1b[KPulling "+reference)
	u.awaitText(shown, " of 1.0 MiB")
	_, err = io.WriteString(screen, "\x03")
	u.check(err)
	if err := create.Wait(); create.ProcessState.ExitCode() != 130 {
		t.Errorf("after Ctrl-C: %v", err)
	}
	u.prints("", "ls", "-o", "name")
}

func TestCLIExec(t *testing.T) {
	u := newCLIUser(t)
	u.must("create", "dev")

	for _, test := range []struct {
		stdin string
		args  []string
		want  harness.Result
	}{
		{"", []string{"--", "sh", "-c", "echo out; echo err >&2; exit 42"}, harness.Result{Stdout: "out\n", Stderr: "err\n", Code: 42}},
		{"", []string{"--", "printf", "%s|", "", "a b", "$(A)&=%20", "--"}, harness.Result{Stdout: "|a b|$(A)&=%20|--|"}},
		{"", []string{"--", "sh", "-c", "kill -9 $$"}, harness.Result{Code: 137}},
		{"not passed on", []string{"--", "cat"}, harness.Result{}},
		{"", []string{"-i", "--", "cat"}, harness.Result{}},
		{"", []string{"-t", "--", "sh", "-c", "test -t 1 && echo terminal"}, harness.Result{Stdout: "terminal\r\n"}},
		{"piped", []string{"-it", "--", "cat"}, harness.Result{Stdout: "piped", Stderr: "paddock: ignoring -t, because the input is not a terminal\n"}},
		{strings.Repeat("unread", 1<<20), []string{"-i", "--", "sh", "-c", "exit 3"}, harness.Result{Code: 3}},
	} {
		if got := u.run(test.stdin, append([]string{"exec", "dev"}, test.args...)...); got != test.want {
			t.Errorf("exec %q: got %v\nwant %v", test.args, got, test.want)
		}
	}

	big := string(seededBytes(32 << 20))
	if got := u.run(big, "exec", "-i", "dev", "--", "cat"); got.Code != 0 || got.Stdout != big {
		t.Errorf("%d bytes through cat: exit code %d, %d bytes back, %s", len(big), got.Code, len(got.Stdout), got.Stderr)
	}

	if got := u.run("", "exec", "dev", "--", "no-such-program"); got.Code == 0 || !strings.Contains(got.Stderr, "no-such-program") {
		t.Errorf("a program that does not exist: %v", got)
	}
	u.refuses("container other is not valid", "exec", "dev", "-c", "other", "--", "true")

	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	u.check(err)
	defer full.Close()
	lossy := u.command("exec", "dev", "--", "echo", "lost")
	var stderr strings.Builder
	lossy.Stdout, lossy.Stderr = full, &stderr
	if err := lossy.Run(); err == nil || !strings.Contains(stderr.String(), "no space left") {
		t.Errorf("output to a full disk: %v, %s", err, &stderr)
	}
}

func TestCLIExecThatIsCutShortFails(t *testing.T) {
	u := newCLIUser(t)
	u.must("create", "dev")
	start := func() *exec.Cmd {
		cmd := u.command("exec", "dev", "--", "sh", "-c", "echo started; sleep 600")
		stdout, err := cmd.StdoutPipe()
		u.check(err)
		u.check(cmd.Start())
		u.awaitText(bufio.NewReader(stdout), "started\n")
		return cmd
	}

	interrupted := start()
	u.check(interrupted.Process.Signal(os.Interrupt))
	if err := interrupted.Wait(); interrupted.ProcessState.ExitCode() != 130 {
		t.Errorf("after Ctrl-C: %v", err)
	}

	paused := start()
	u.must("pause", "dev")
	if err := paused.Wait(); paused.ProcessState.ExitCode() <= 0 {
		t.Errorf("after a pause: %v", err)
	}
}

func TestCLIExecOnATerminal(t *testing.T) {
	u := newCLIUser(t)
	u.must("create", "dev")
	keyboard, tty, err := pty.Open()
	u.check(err)
	defer keyboard.Close()
	u.check(pty.Setsize(keyboard, &pty.Winsize{Rows: 31, Cols: 101}))
	before, err := term.GetState(int(tty.Fd()))
	u.check(err)

	cmd := u.command("exec", "-it", "dev", "--", "env", "PS1=prompt>", "bash", "--norc")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	u.check(cmd.Start())
	u.check(tty.Close())
	screen := bufio.NewReader(keyboard)
	press := func(keys, want string) {
		t.Helper()
		_, err := io.WriteString(keyboard, keys)
		u.check(err)
		u.awaitText(screen, want)
	}

	press("", "prompt>")
	press("stty size\r", "31 101")
	u.check(pty.Setsize(keyboard, &pty.Winsize{Rows: 40, Cols: 120}))
	press("until stty size | grep -q '40 120'; do :; done; echo $((6*7))-wide\r", "42-wide")
	press("sh -c 'echo $((6*7))-asleep; exec sleep 600'\r", "42-asleep")
	press("\x03", "prompt>")
	press("exit 7\r", "exit")
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 7 {
		t.Errorf("the shell exited with 7, and paddock with: %v", err)
	}
	if after, err := term.GetState(int(keyboard.Fd())); err != nil || *after != *before {
		t.Errorf("the terminal was %v and is left as %v (%v)", before, after, err)
	}
}

func TestCLICopy(t *testing.T) {
	u := newCLIUser(t)
	u.must("create", "dev")
	tree, back := filepath.Join(t.TempDir(), "a tree"), t.TempDir()
	big := seededBytes(8 << 20)
	u.check(os.MkdirAll(filepath.Join(tree, "deep", "empty"), 0o755))
	u.check(os.WriteFile(filepath.Join(tree, "deep", "big"), big, 0o600))
	u.check(os.WriteFile(filepath.Join(tree, "-é:x"), []byte("#!/bin/sh\necho ran\n"), 0o755))
	u.check(os.Symlink("deep/big", filepath.Join(tree, "link")))

	u.must("cp", tree, "dev:/tmp")
	u.prints("ran", "exec", "dev", "--", "/tmp/a tree/-é:x")
	u.prints(fmt.Sprintf("%x .*", sha256.Sum256(big)), "exec", "dev", "--", "sha256sum", "/tmp/a tree/link")
	u.must("cp", "dev:/tmp/a tree", back)
	if diff, err := exec.Command("diff", "-r", "--no-dereference", tree, filepath.Join(back, "a tree")).CombinedOutput(); err != nil {
		t.Errorf("the tree came back changed: %v\n%s", err, diff)
	}

	u.must("cp", filepath.Join(tree, "deep", "big"), "dev:-renamed")
	u.must("cp", "dev:-renamed", filepath.Join(back, "again"))
	if got, err := os.ReadFile(filepath.Join(back, "again")); !bytes.Equal(got, big) {
		t.Errorf("the file came back changed, with %d bytes: %v", len(got), err)
	}

	u.refuses("/missing: no such file", "cp", "dev:/missing", back)
	u.refuses("/missing: no such file", "cp", filepath.Join(back, "missing"), "dev:/tmp")
	u.refuses("/missing: no such file", "cp", tree, "dev:/missing/there")
	u.refuses("/missing: no such file", "cp", "dev:/tmp/a tree", filepath.Join(back, "missing", "here"))
	u.refuses(`no sandbox "other"`, "cp", tree, "other:/tmp")
}

func TestCLIListsAndCompletes(t *testing.T) {
	u := newCLIUser(t)
	if got := u.run("", "ls"); got.Stdout != "" || !strings.Contains(got.Stderr, "No sandboxes") {
		t.Errorf("listing nothing: %v", got)
	}
	u.prints(`(?s).*"items": \[\].*`, "ls", "-o", "json")
	u.must("create", "one", "-l", "list="+u.namespace)
	u.must("create", "other")
	u.must("snapshot", "one", "--name", "saved")

	u.prints(`sandbox.agents.x-k8s.io/one\nsandbox.agents.x-k8s.io/other`, "ls", "-o", "name")
	u.prints(u.namespace+` +one +Running .* paddock.local/base .*`, "ls", "-A", "-l", "list="+u.namespace, "-o", "wide", "--no-headers")
	u.prints(`(?s)apiVersion: v1\nitems:\n- apiVersion: agents.x-k8s.io/v1beta1\n  kind: Sandbox\n.*kind: List.*`, "ls", "-o", "yaml")

	for line, want := range map[string]string{
		"paus":                       `pause\t.*`,
		"exec ":                      `one\nother`,
		"rm one o":                   `other`,
		"rm snapshot/":               `snapshot/saved`,
		"cp on":                      `one:`,
		"create a --from-snapshot s": `saved`,
	} {
		got := paddock.CLI(t, append([]string{"__complete"}, u.args(strings.Split(line, " ")...)...)...)
		if !regexp.MustCompile(`^` + want + `\n:\d+$`).MatchString(got) {
			t.Errorf("completing %q offers %q, want %q", line, got, want)
		}
	}

	if got := u.run("", "rm", "missing", "other"); got.Code != 1 || got.Stdout != "sandbox/other deleted\n" {
		t.Errorf("deleting one that exists and one that does not: %v", got)
	}
	u.prints("", "rm", "missing", "--ignore-not-found")
	u.prints("", "rm", "-l", "list=another")
	u.prints("sandbox/one deleted", "rm", "-l", "list")
}

func TestCLIWithTemplatesAndClaims(t *testing.T) {
	u := newCLIUser(t)
	paddock.Must(t, `
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata: {name: pair}
spec:
  podTemplate:
    spec:
      runtimeClassName: paddock
      terminationGracePeriodSeconds: 1
      containers:
      - {name: first, image: paddock.local/base, command: [sleep, infinity], env: [{name: WHO, value: first}]}
      - {name: second, image: paddock.local/base, command: [sleep, infinity], env: [{name: WHO, value: second}]}
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata: {name: pool}
spec: {replicas: 0, sandboxTemplateRef: {name: pair}}
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxClaim
metadata: {name: claimed}
spec: {warmPoolRef: {name: pool}}
`, "kubectl", u.args("apply", "-f", "-")...)

	u.prints(`sandbox/dev created, lease (59|60)m .*`, "create", "dev", "--template", "pair", "--ttl", "1h")
	u.prints("first", "exec", "dev", "--", "printenv", "WHO")
	u.prints("second", "exec", "dev", "-c", "second", "--", "printenv", "WHO")

	paddock.Kubectl(t, u.args("wait", "--for=condition=Ready", "sandboxclaim/claimed")...)
	u.prints("sandbox/claimed deleted", "rm", "claimed")
	if left := paddock.Kubectl(t, u.args("get", "sandboxclaims", "-o", "name")...); left != "" {
		t.Errorf("left behind: %s", left)
	}
}

// A manifest that says nothing of its ServiceAccount's token gets it mounted, and a template does not.
func TestCLIMakesATemplateOfAHandWrittenSandbox(t *testing.T) {
	u := newCLIUser(t)
	paddock.Must(t, `
apiVersion: agents.x-k8s.io/v1beta1
kind: Sandbox
metadata: {name: source}
spec:
  podTemplate:
    spec:
      runtimeClassName: paddock
      containers: [{name: main, image: paddock.local/base, command: [sleep, infinity]}]
`, "kubectl", u.args("apply", "-f", "-")...)
	paddock.Kubectl(t, u.args("wait", "--for=condition=Ready", "--timeout=2m", "sandbox/source")...)
	u.must("exec", "source", "--", "sh", "-c", "echo kept >/note")
	u.must("snapshot", "source", "--name", "prepared")
	u.must("template", "create", "prepared", "--from-snapshot", "prepared")
	u.must("create", "copy", "--template", "prepared")
	u.prints("kept", "exec", "copy", "--", "cat", "/note")
}

func TestCLINamesTheCause(t *testing.T) {
	u := newCLIUser(t)
	for _, line := range []string{"exec gone -- true", "pause gone", "resume gone", "fork gone", "snapshot gone", "logs gone", "ls gone", "rm gone"} {
		u.refuses(`no sandbox "gone" in namespace "`+u.namespace, strings.Fields(line)...)
	}
	u.refuses(`no snapshot "gone"`, "create", "a", "--from-snapshot", "gone")
	u.refuses(`no template "gone"`, "create", "a", "--template", "gone")
	u.refuses("paddock.local/gone", "create", "b", "--image", "paddock.local/gone")
	u.refuses("no-such-program", "create", "c", "--", "no-such-program")
	u.prints("", "ls", "-o", "name")
}

func TestCLIFindsItsCluster(t *testing.T) {
	u := newCLIUser(t)
	withoutKubeconfig := func(want string, env ...string) {
		t.Helper()
		cmd := u.command("ls")
		cmd.Env = append(append(cmd.Env, "KUBECONFIG=", "KUBERNETES_SERVICE_HOST=", "HOME="+t.TempDir()), env...)
		if got, _ := cmd.CombinedOutput(); !strings.Contains(string(got), want) {
			t.Errorf("with %q: got %q, want %q", env, got, want)
		}
	}
	withoutKubeconfig("No sandboxes found")
	withoutKubeconfig(`start one with "paddock up"`, "PADDOCK_DATA_DIR="+t.TempDir())

	// Root without capabilities is kept out of another user's directory, as any user is.
	private := t.TempDir()
	u.check(os.Chmod(private, 0o700))
	u.check(os.Chown(private, 1, 1))
	unprivileged := exec.Command("setpriv", "--bounding-set=-all", filepath.Join(paddock.Bin, "paddock"), "ls")
	unprivileged.Env = []string{"PADDOCK_DATA_DIR=" + private}
	if got, err := unprivileged.CombinedOutput(); !strings.Contains(string(got), "no permission to read "+private) {
		t.Errorf("without the right to read the data directory: %v, %s", err, got)
	}

	closed, err := net.Listen("tcp", "127.0.0.1:0")
	u.check(err)
	u.check(closed.Close())
	path := u.editedKubeconfig(func(config *clientcmdapi.Config) {
		config.Clusters["stopped"] = &clientcmdapi.Cluster{Server: "https://" + closed.Addr().String()}
		config.Contexts["stopped"] = &clientcmdapi.Context{Cluster: "stopped", AuthInfo: config.Contexts[config.CurrentContext].AuthInfo}
	})
	u.refuses("Paddock is not running", "--kubeconfig", path, "--context", "stopped", "ls")
	u.refuses("Paddock is not running", "--kubeconfig", path, "--context", "stopped", "exec", "dev", "--", "true")
	u.refuses(`"other"`, "--kubeconfig", path, "--context", "other", "ls")
}

// editedKubeconfig writes a changed copy of Paddock's kubeconfig, and returns its path.
func (u cliUser) editedKubeconfig(edit func(*clientcmdapi.Config)) string {
	config, err := clientcmd.LoadFromFile(paddock.Env("KUBECONFIG"))
	u.check(err)
	edit(config)
	path := filepath.Join(u.TempDir(), "kubeconfig")
	u.check(clientcmd.WriteToFile(*config, path))
	return path
}

func TestCLIForkExample(t *testing.T) {
	u := newCLIUser(t)
	kubeconfig := u.editedKubeconfig(func(config *clientcmdapi.Config) {
		config.Contexts[config.CurrentContext].Namespace = u.namespace
	})
	for range 2 {
		example := exec.CommandContext(t.Context(), "../../examples/fork/run")
		example.Env = append(paddock.Environ(), "KUBECONFIG="+kubeconfig)
		output, err := example.CombinedOutput()
		t.Logf("%s", output)
		u.check(err)
		u.prints(`fork-example +Running .*`, "ls", "--no-headers")
	}
}
