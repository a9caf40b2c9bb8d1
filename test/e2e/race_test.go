package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddockclient "paddock.dev/paddock/client"
	"paddock.dev/paddock/test/harness"
)

// ticketServer hands out numbers that exist only in its memory. At /stream it then stays on the line.
const ticketServer = `
import http.server, itertools
numbers = itertools.count(1)
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nticket %d\n" % next(numbers))
        if self.path == "/stream":
            self.rfile.read()
http.server.ThreadingHTTPServer.request_queue_size = 64
http.server.ThreadingHTTPServer(("", 8000), Handler).serve_forever()
`

// createTicketServer makes a sandbox that has handed out ticket 1.
func (u cliUser) createTicketServer(name string) client.ObjectKey {
	u.Helper()
	u.must("create", name, "--", "python3", "-c", ticketServer)
	u.sh(name, "until curl -s localhost:8000; do sleep 0.05; done")
	return client.ObjectKey{Namespace: u.namespace, Name: name}
}

// takeTicket returns the reply to a request through the router, and whether it is a whole ticket.
func takeTicket(req *http.Request) (reply string, ok bool) {
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err.Error(), false
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err == nil && resp.StatusCode == http.StatusOK && strings.HasSuffix(string(body), "\n")
}

func TestAPauseEndsWhatIsOpenAndKeepsTheProcesses(t *testing.T) {
	u := newCLIUser(t)
	u.createTicketServer("box")
	const waiter = `echo begun; until [ -e /go ]; do sleep 0.05; done; touch /$0`

	command := u.command("exec", "box", "--", "sh", "-c", waiter, "command")
	output, err := command.StdoutPipe()
	u.check(err)
	u.check(command.Start())
	u.awaitText(bufio.NewReader(output), "begun")

	terminal := u.command("exec", "-it", "box", "--", "sh", "-c", waiter, "terminal")
	screen, err := pty.StartWithAttrs(terminal, nil, &syscall.SysProcAttr{Setsid: true, Setctty: true})
	u.check(err)
	defer screen.Close()
	u.awaitText(bufio.NewReader(screen), "begun")

	stream, err := http.DefaultClient.Do(u.routed("box", "GET", "/stream", "", "X-Sandbox-Port", "8000"))
	u.check(err)
	defer stream.Body.Close()
	u.awaitText(bufio.NewReader(stream.Body), "ticket 2\n")

	u.must("pause", "box")
	for _, open := range []*exec.Cmd{command, terminal} {
		if err := open.Wait(); open.ProcessState.ExitCode() <= 0 {
			t.Errorf("%q must fail by itself at a pause, but: %v", open.Args, err)
		}
	}
	_, _ = io.Copy(io.Discard, stream.Body) // It must end, one way or the other.

	u.must("resume", "box")
	u.equal("the next ticket", u.sh("box", "curl -s localhost:8000"), "ticket 3")
	u.sh("box", "touch /go; until [ -e /command ] && [ -e /terminal ]; do sleep 0.05; done")
}

func TestClientsThatKnockAtAPausedServerAreEachServedOnce(t *testing.T) {
	u := newCLIUser(t)
	u.createTicketServer("box")
	u.kubectl("annotate", "sandbox/box", paddockv1.WakeOnTrafficAnnotation+"=true")
	u.must("pause", "box")
	replies, want := make([]string, 16), sets.New[string]()
	var clients sync.WaitGroup
	for i := range replies {
		req := u.routed("box", "GET", "/", "", "X-Sandbox-Port", "8000")
		clients.Go(func() { replies[i], _ = takeTicket(req) })
		want.Insert(fmt.Sprintf("ticket %d\n", i+2))
	}
	clients.Wait()
	if !want.Equal(sets.New(replies...)) {
		t.Errorf("want each of the next tickets once, got %q", replies)
	}
}

func TestPausesRaceResumesAndClientsAndNoTicketIsGivenTwice(t *testing.T) {
	u := newCLIUser(t)
	box, sandboxes := u.createTicketServer("box"), paddockclient.New(paddock.Client)
	knocking, stop := context.WithCancel(t.Context())
	defer stop()
	var clients sync.WaitGroup
	var taken sync.Map
	for range 2 {
		req := u.routed("box", "GET", "/", "", "X-Sandbox-Port", "8000").WithContext(knocking)
		clients.Go(func() {
			for ; knocking.Err() == nil; time.Sleep(10 * time.Millisecond) {
				if ticket, ok := takeTicket(req); ok {
					if _, twice := taken.LoadOrStore(ticket, true); twice {
						t.Errorf("%q was given twice", ticket)
					}
				}
			}
		})
	}
	var callers errgroup.Group
	for range 3 {
		callers.Go(func() error {
			for range 3 {
				if err := sandboxes.Pause(t.Context(), box); err != nil {
					return err
				}
				if _, err := sandboxes.Resume(t.Context(), box); err != nil && !apierrors.IsConflict(err) {
					return err
				}
			}
			return nil
		})
	}
	err := callers.Wait()
	stop()
	clients.Wait()
	u.check(err)

	sb, err := sandboxes.Resume(t.Context(), box)
	u.check(err)
	last, ok := takeTicket(u.routed("box", "GET", "/", "", "X-Sandbox-Port", "8000"))
	if _, twice := taken.Load(last); !ok || twice || last == "ticket 1\n" || sb.Is(agentsv1.SandboxConditionStateLost) {
		t.Errorf("memory was lost: the next is %q, and the status %+v", last, sb.Status)
	}
}

// recordUIDs returns a function that lists every Pod and snapshot that the namespace has had since.
func (u cliUser) recordUIDs() func() []types.UID {
	u.Helper()
	var mu sync.Mutex
	uids := sets.New[types.UID]()
	for _, kind := range []client.ObjectList{&corev1.PodList{}, &paddockv1.SandboxSnapshotList{}} {
		events, err := paddock.Client.Watch(u.Context(), kind, client.InNamespace(u.namespace))
		u.check(err)
		go func() {
			for event := range events.ResultChan() {
				if obj, ok := event.Object.(client.Object); ok {
					mu.Lock()
					uids.Insert(obj.GetUID())
					mu.Unlock()
				}
			}
		}()
	}
	return func() []types.UID {
		mu.Lock()
		defer mu.Unlock()
		return uids.UnsortedList()
	}
}

func TestDeleteWinsAgainstEachVerb(t *testing.T) {
	u := newCLIUser(t)
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	sandboxes, uids := paddockclient.New(paddock.Client), u.recordUIDs()
	// A verb that wins its race cleans up what it was told of. One that loses must have left nothing.
	for name, verb := range map[string]func(client.ObjectKey) error{
		"pause": func(key client.ObjectKey) error { return sandboxes.Pause(ctx, key) },
		"resume": func(key client.ObjectKey) error {
			_, err := sandboxes.Resume(ctx, key)
			return err
		},
		"fork": func(key client.ObjectKey) error {
			fork, err := sandboxes.Fork(ctx, key, paddockclient.ForkOptions{})
			if err != nil {
				return err
			}
			return sandboxes.Delete(ctx, client.ObjectKey{Namespace: key.Namespace, Name: fork[0].SandboxID})
		},
		"snapshot": func(key client.ObjectKey) error {
			snap, err := sandboxes.Snapshot(ctx, key, paddockclient.SnapshotOptions{})
			if err != nil {
				return err
			}
			return paddock.Client.Delete(ctx, &paddockv1.SandboxSnapshot{Namespace: key.Namespace, Name: snap.Name})
		},
	} {
		// The head starts only spread the delete over the verb's steps.
		for _, headStart := range []time.Duration{3 * time.Millisecond, 15 * time.Millisecond, 45 * time.Millisecond} {
			key := client.ObjectKey{Namespace: u.namespace, Name: fmt.Sprint(name, "-", headStart)}
			_, err := sandboxes.Create(ctx, key, paddockclient.CreateOptions{})
			u.check(err)
			if name == "resume" {
				u.check(sandboxes.Pause(ctx, key))
			}
			var caller errgroup.Group
			caller.Go(func() error { return verb(key) })
			time.Sleep(headStart)
			u.check(sandboxes.Delete(ctx, key))
			if err := caller.Wait(); err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
				t.Errorf("%s: want success, NotFound or Conflict, got %v", key.Name, err)
			}
		}
	}
	harness.Eventually(t, func() error {
		left := strings.Fields(u.kubectl("get", "pods,sandboxes,sandboxsnapshots", "-o", "name"))
		for _, uid := range uids() {
			left = append(left, traces(t, uid)...)
		}
		if len(left) > 0 || len(uids()) < 12 {
			return fmt.Errorf("of %d Pods and snapshots, left behind: %q", len(uids()), left)
		}
		return nil
	})
}
