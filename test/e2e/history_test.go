package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	"paddock.dev/paddock/test/harness"
)

func (u cliUser) history(sandbox string) []agentsv1.Point {
	u.Helper()
	var history agentsv1.SandboxHistoryResult
	u.check(json.Unmarshal([]byte(u.must("history", sandbox, "-o", "json")), &history))
	return history.Points
}

// awaitCheckpointAfter waits until the history has a checkpoint that is later than a time.
func (u cliUser) awaitCheckpointAfter(sandbox string, after time.Time) {
	u.Helper()
	harness.Eventually(u, func() error {
		if points := u.history(sandbox); len(points) == 0 || !points[len(points)-1].Time.After(after) {
			return fmt.Errorf("no checkpoint since %s in %v", after, points)
		}
		return nil
	})
}

func TestRollback(t *testing.T) {
	u := newCLIUser(t)
	identity := u.createCounter("box", 8)
	uid := u.kubectl("get", "sandbox/box", "-o", "jsonpath={.metadata.uid}")
	u.sh("box", "echo first >/root/note")
	first, betweenThem := u.must("checkpoint", "box"), time.Now().Format(time.RFC3339Nano)
	u.counts("box", identity, 2)
	u.sh("box", "echo second >/root/note")
	u.must("snapshot", "box", "--name", "second")
	u.counts("box", identity, 3)
	u.sh("box", "echo third >/root/note")
	isAt := func(note string, count int) {
		t.Helper()
		u.equal("the note", u.sh("box", "cat /root/note"), note)
		u.counts("box", identity, count)
	}

	u.must("rollback", "box", "--to", first)
	isAt("first", 2)
	points := u.history("box")
	left := slices.IndexFunc(points, func(p agentsv1.Point) bool { return p.Reason == agentsv1.CheckpointRollback })
	if left < 0 {
		t.Fatalf("the state that the rollback left is not in %v", points)
	}
	u.must("rollback", "box", "--to", points[left].Name)
	isAt("third", 4)
	u.must("rollback", "box", "--to", "second")
	isAt("second", 3)
	u.must("pause", "box")
	u.must("rollback", "box", "--to", betweenThem)
	isAt("first", 2)

	fork := u.forkBox()
	u.counts(fork, identity, 3)
	u.sh(fork, "echo fork >/root/note")
	u.must("rollback", "box", "--to", fork)
	isAt("fork", 4)
	u.equal("the hostname", u.sh("box", "hostname"), "box")
	u.equal("the UID and any loss", u.kubectl("get", "sandbox/box", "-o", `jsonpath={.metadata.uid}{.status.conditions[?(@.type=="StateLost")].status}`), uid)

	u.must("snapshot", "box", "--at", first, "--name", "first")
	u.must("create", "copy", "--from-snapshot", "first")
	u.counts("copy", identity, 2)
	u.counts(strings.TrimPrefix(u.must("fork", "box", "--at", first, "-o", "name"), "sandbox/"), identity, 2)
	u.prints(`(?s).*`+first+` +Checkpoint +Requested.*second +Snapshot.*`+fork+` +Fork.*`, "history", "box")
}

func TestARollbackThatFailsLeavesTheSandboxAsItWas(t *testing.T) {
	u := newCLIUser(t)
	identity := u.createCounter("box", 1)
	u.must("create", "other")
	u.must("snapshot", "other", "--name", "foreign")
	for to, cause := range map[string]string{
		"ck-00000000": "has no checkpoint ck-00000000", "48h": "checkpoint", "foreign": "no snapshot or fork", "other": "no snapshot or fork", "../x": "is not a checkpoint",
	} {
		u.refuses(cause, "rollback", "box", "--to", to)
	}
	u.counts("box", identity, 2)

	u.sh("box", "head -c 32M /dev/urandom >/root/data")
	snap := u.snapshotBox("damaged")
	u.sh("box", "rm /root/data")
	u.must("restart", "box")
	identity = u.awaitCounter("box")
	u.refuses(u.damageLayer(snap, false), "rollback", "box", "--to", "damaged")
	u.counts("box", identity, 2)
}

func TestDiff(t *testing.T) {
	u := newCLIUser(t)
	u.must("create", "box")
	u.sh("box", `mkdir -p /w/gone; cd /w; seq 5 >text; seq 3 >same; touch gone/file mode; head -c 3M /dev/urandom >large`)
	before := u.must("checkpoint", "box")
	u.sh("box", `cd /w; sed -i s/3/three/ text; seq 3 >same; rm -r gone; chmod 600 mode; ln -s text link; touch "$(printf 'a\nb')"
		printf xy | dd of=large bs=1 seek=2000000 conv=notrunc status=none; rm /etc/issue`)
	u.prints(`^D /etc/issue\nA "/w/a\\nb"\nD /w/gone/\nD /w/gone/file\nM /w/large\nA /w/link.*\nM /w/mode \(.*600.*\)\nM /w/text$`, "diff", "box@"+before)
	u.prints(`(?s)^M /w/text\n.*\n-3\n\+three\n 4\n 5`, "diff", "box@"+before, "--path", "/w/text", "--patch")
	u.prints(`(?s)^D /etc/issue\n.*A /w/\n.*A /w/text$`, "diff", "box")

	fork := u.forkBox()
	u.equal("a new fork's changes", u.must("diff", "box", fork), "")
	u.sh(fork, "echo more >>/w/same")
	u.must("pause", fork)
	u.equal("a paused fork's changes", u.must("diff", "box", fork), "M /w/same")
}

func TestRestartKeepsOnlyFiles(t *testing.T) {
	u := newCLIUser(t)
	identity := u.createCounter("box", 1, "--memory", "256Mi")
	const describe = `cd /w; cksum data; stat -c '%n %F %a %u %h %s %Y' * deep/er/*; readlink link; ls /etc/issue 2>&1 || true`
	u.sh("box", `mkdir -p /w/deep/er; cd /w; head -c 5M /dev/urandom >data; ln data hard; ln -s data link; mkfifo pipe; truncate -s 1G sparse
		install -o 1000 -m 4711 /bin/true deep/er/program; rm /etc/issue`)
	files, bootID := u.sh("box", describe), u.sh("box", "cat /proc/sys/kernel/random/boot_id")

	u.kubectl("patch", "sandbox/box", "--type=json", "-p", `[{"op":"add","path":"/spec/podTemplate/spec/containers/0/resources/requests/memory","value":"256Mi"}]`)
	u.refuses("Insufficient memory", "restart", "box", "--memory", "100Ti")
	u.must("restart", "box", "--memory", "1Gi")
	u.equal("the files", u.sh("box", describe), files)
	if u.awaitCounter("box") == identity || u.sh("box", "cat /proc/sys/kernel/random/boot_id") == bootID {
		t.Error("it has the same process or the same kernel")
	}
	u.sh("box", `python3 -c 'b"x" * (600 << 20)'`)
	u.must("pause", "box")
	u.must("resume", "box")
	u.equal("the files after a pause", u.sh("box", describe), files)
}

// waiter prints what each of its calls returns after 3 s, with no retry of its own.
const waiter = `
import ctypes, socket, struct, threading, time
libc, (a, b) = ctypes.CDLL(None, use_errno=True), socket.socketpair()
a.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("qq", 3, 0))
calls = [
    lambda: libc.epoll_wait(libc.epoll_create1(0), ctypes.create_string_buffer(64), 1, 3000),
    lambda: (libc.recv(a.fileno(), ctypes.create_string_buffer(1), 1, 0), ctypes.get_errno()),
    lambda: libc.poll(None, 0, 3000),
]
results = [None] * len(calls)
def run(i):
    began = time.monotonic()
    results[i] = calls[i](), time.monotonic() - began >= 2.9
threads = [threading.Thread(target=run, args=[i]) for i in range(len(calls))]
for thread in threads:
    thread.start()
while any(thread.is_alive() for thread in threads):
    open("/root/busy", "w").write("x")
    time.sleep(0.05)
print(results)
`

func TestPeriodicCheckpointsGoUnnoticed(t *testing.T) {
	u := newCLIUser(t)
	u.must("create", "box", "--checkpoint-interval", "1s")
	u.must("create", "never", "--checkpoint-interval", "off")
	u.sh("never", "touch /root/new")
	u.awaitCheckpointAfter("box", time.Time{})
	versions := func() string {
		return u.kubectl("get", "sandboxes,pods,sandboxsnapshots,events", "-o", "jsonpath={.items[*].metadata.resourceVersion}")
	}
	for _, pod := range []string{"box", "never"} {
		u.await("Started", "get", "events", "--field-selector=involvedObject.name="+pod)
	}
	written := versions()

	echo := u.command("exec", "-i", "box", "--", "cat")
	in, err := echo.StdinPipe()
	u.check(err)
	out, err := echo.StdoutPipe()
	u.check(err)
	u.check(echo.Start())
	before := len(u.history("box"))
	u.equal("calls that wait", u.must("exec", "box", "--", "python3", "-c", waiter), "[(0, True), ((-1, 11), True), (0, True)]")
	if taken := len(u.history("box")) - before; taken < 2 {
		t.Errorf("%d checkpoints were taken meanwhile", taken)
	}
	_, err = fmt.Fprintln(in, "still open")
	u.check(err)
	u.awaitText(bufio.NewReader(out), "still open")
	u.check(in.Close())
	u.check(echo.Wait())
	u.equal("the versions of all objects", versions(), written)

	harness.Eventually(t, func() error {
		last := u.must("checkpoint", "box")
		time.Sleep(3 * time.Second)
		if points := u.history("box"); points[len(points)-1].Name != last {
			return fmt.Errorf("an idle sandbox has had checkpoints since %s: %v", last, points)
		}
		return nil
	})
	u.sh("box", "(sleep 4; touch /root/later) >/dev/null 2>&1 &")
	u.awaitCheckpointAfter("box", time.Now().Add(3*time.Second))
	if points := u.history("never"); len(points) > 0 {
		t.Errorf("with checkpoints off, it has %v", points)
	}
}

func TestASandboxWhosePodIsDeletedGoesBackToItsCheckpoint(t *testing.T) {
	u := newCLIUser(t)
	identity := u.createCounter("box", 1)
	u.must("checkpoint", "box")
	u.counts("box", identity, 2)
	u.kubectl("delete", "pod/box")
	u.awaitCondition("sandbox/box", "StateLost", "True Recovered")
	u.awaitCondition("sandbox/box", "Ready", "True")
	u.counts("box", identity, 2)
}

func TestAModelUndoesAStep(t *testing.T) {
	u := newCLIUser(t)
	u.must("create", "box")
	m := u.model(u.overHTTP(), "")
	call := func(tool string, args map[string]any, out any) {
		t.Helper()
		args["sandbox"] = "box"
		u.check(m.session.Call(t.Context(), tool, args, out))
	}
	m.shell("box", "echo good >/root/note")
	var taken struct{ Point string }
	call("checkpoint", map[string]any{}, &taken)
	m.shell("box", "echo bad >/root/note")
	var said any
	call("diff", map[string]any{"from": taken.Point, "patch": true}, &said)
	if text := fmt.Sprint(said); !strings.Contains(text, "-good\n+bad") {
		t.Errorf("diff says %s", text)
	}
	call("rollback", map[string]any{"to": taken.Point}, &said)
	call("restart", map[string]any{}, &said)
	m.equal("the note", m.shell("box", "cat /root/note").Stdout, "good\n")
	call("history", map[string]any{}, &said)
	if text := fmt.Sprint(said); !strings.Contains(text, taken.Point) || !strings.Contains(text, "Rollback") {
		t.Errorf("history says %s", text)
	}
}

func TestEachHistoryVerbTakesItsOwnRight(t *testing.T) {
	u := newCLIUser(t)
	u.must("create", "box")
	bodies := map[string]string{"history": `{}`, "checkpoint": `{}`, "diff": `{"fromImage":true}`, "rollback": `{"to":"` + u.must("checkpoint", "box") + `"}`}
	for granted := range bodies {
		u.kubectl("create", "serviceaccount", granted)
		u.apply(fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: %[1]s},
  rules: [{apiGroups: [agents.x-k8s.io], resources: [sandboxes/%[1]s], verbs: [create]}]}`, granted))
		u.kubectl("create", "rolebinding", granted, "--role", granted, "--serviceaccount", u.namespace+":"+granted)
		token := u.kubectl("create", "token", granted)
		for verb, body := range bodies {
			url := "/apis/agents.x-k8s.io/v1beta1/namespaces/" + u.namespace + "/sandboxes/box/" + verb
			got := paddock.Run(t, body, "kubectl", "--token", token, "create", "--raw", url, "-f", "-")
			if refused := strings.Contains(got.Stderr, "Forbidden"); refused == (verb == granted) || !refused && got.Code != 0 {
				t.Errorf("with the right to %s, %s gives %v", granted, verb, got)
			}
		}
	}
}
