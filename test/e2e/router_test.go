package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"paddock.dev/paddock/test/harness"
)

// mirror replies with the request's head and tries to set a cookie. It also echoes one short
// WebSocket message, and answers h2c with a bare 200.
const mirror = `
import base64, hashlib, socketserver, sys, time
class Mirror(socketserver.StreamRequestHandler):
    def handle(self):
        head, send = b"".join(iter(self.rfile.readline, b"\r\n")), self.wfile.write
        if head.startswith(b"PRI"):
            self.rfile.read(6)
            send(bytes.fromhex("000000040000000000"))
            while frame := self.rfile.read(9):
                self.rfile.read(int.from_bytes(frame[:3]))
                if frame[3] == 1:
                    send(bytes.fromhex("0000010105") + frame[5:] + b"\x88")
        elif b"Sec-Websocket-Key: " in head:
            key = head.split(b"Sec-Websocket-Key: ")[1].split()[0] + b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
            send(b"HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: %s\r\n\r\n" % base64.b64encode(hashlib.sha1(key).digest()))
            size, mask = self.rfile.read(2)[1] & 127, self.rfile.read(4)
            send(bytes([0x81, size] + [b ^ mask[i % 4] for i, b in enumerate(self.rfile.read(size))]))
        elif b"/never" in head:
            self.rfile.read()
        else:
            send(b"HTTP/1.0 200 OK\r\nSet-Cookie: a=b\r\n\r\n" + head)
            if b"/stream" in head:
                self.rfile.read()
time.sleep(float(sys.argv[2]))
socketserver.ThreadingTCPServer(("127.0.0.1", int(sys.argv[1])), Mirror).serve_forever()
`

// routed makes the administrator's request for a sandbox. Further headers come as name, value.
func (u cliUser) routed(sandbox, method, path, body string, headers ...string) *http.Request {
	u.Helper()
	req, err := http.NewRequestWithContext(u.Context(), method, "http://"+paddock.Listen+path, strings.NewReader(body))
	u.check(err)
	headers = append([]string{"Authorization", "Bearer " + paddock.Env("PADDOCK_TOKEN"), "X-Sandbox-ID", sandbox, "X-Sandbox-Namespace", u.namespace}, headers...)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	return req
}

// answers checks a reply's code and that its body contains want, and returns its headers and body.
func (u cliUser) answers(req *http.Request, code int, want string) (http.Header, string) {
	u.Helper()
	resp, err := http.DefaultClient.Do(req)
	u.check(err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != code || !strings.Contains(string(body), want) {
		u.Errorf("%s %s: got %d %s (%v), want %d with %q", req.Method, req.URL, resp.StatusCode, body, err, code, want)
	}
	return resp.Header, string(body)
}

// tokenWithRole returns the token of a new account that has a ClusterRole in the user's namespace.
func (u cliUser) tokenWithRole(role string) string {
	u.Helper()
	u.kubectl("create", "serviceaccount", role)
	u.kubectl("create", "rolebinding", role, "--clusterrole", role, "--serviceaccount", u.namespace+":"+role)
	return u.kubectl("create", "token", role)
}

// tunnel opens the Python SDK's tunnel to the router, and returns its address.
func (u cliUser) tunnel(token string) string {
	u.Helper()
	forward := paddock.Command(u.Context(), "kubectl", "--token", token, "port-forward", "svc/sandbox-router-svc", ":8080", "-n", "agent-sandbox-system")
	forward.Stderr = u.Output()
	pipe, err := forward.StdoutPipe()
	u.check(err)
	u.check(forward.Start())
	u.Cleanup(func() { _ = forward.Wait() })
	line, err := bufio.NewReader(pipe).ReadString('\n')
	u.check(err)
	return strings.Fields(line)[2]
}

const hostnameCommand = `{"command": "hostname"}`

func TestRouterProtocol(t *testing.T) {
	u := newCLIUser(t)
	u.must("create", "web", "--", "python3", "-c", mirror, "8000", "0")
	u.sh("web", "until curl -so /dev/null localhost:8000; do sleep 0.05; done")
	web := func(path string, headers ...string) *http.Request {
		return u.routed("web", "GET", path, "", append([]string{"X-Sandbox-Port", "8000"}, headers...)...)
	}

	header, seen := u.answers(web("/a%2Fb//c?x=1;y", "Cookie", "console=secret"), 200, "GET /a%2Fb//c?x=1;y HTTP/1.1")
	if regexp.MustCompile(`Authorization|Cookie`).MatchString(seen) || header.Get("Set-Cookie") != "" {
		t.Errorf("credentials crossed the router: in\n%s\nout %v", seen, header)
	}
	u.answers(web("/healthz", "Authorization", ""), 200, `{"status":"ok"}`)
	u.answers(web("/", "X-Sandbox-Port", "http"), 400, `{"detail":"X-Sandbox-Port`)
	u.answers(web("/", "X-Sandbox-Port", "8001"), 502, "nothing listens")
	u.answers(web("/health", "X-Sandbox-Port", "49983"), 502, "reserved")
	u.answers(web("/health", "X-Sandbox-Port", "8888"), 502, "nothing listens")
	u.answers(web("/", "X-Sandbox-ID", "other"), 502, "does not exist")
	u.answers(web("/", "X-Sandbox-UID", "another"), 502, "does not exist")
	u.answers(web("/never", "X-Sandbox-Timeout", "0.1"), 504, "detail")

	for name, address := range map[string]string{"direct": paddock.Listen, "tunnel": u.tunnel(paddock.Env("PADDOCK_TOKEN"))} {
		t.Run(name, func(t *testing.T) { routesStreams(cliUser{t, u.namespace}, address) })
	}
}

func routesStreams(u cliUser, address string) {
	at := func(path string) *http.Request {
		req := u.routed("web", "GET", path, "", "X-Sandbox-Port", "8000")
		req.URL.Host = address
		return req
	}
	stream, err := http.DefaultClient.Do(at("/stream"))
	u.check(err)
	defer stream.Body.Close()
	u.awaitText(bufio.NewReader(stream.Body), "GET /stream")

	socket, upgraded, err := websocket.DefaultDialer.Dial("ws://"+address, at("/").Header)
	u.check(err)
	defer upgraded.Body.Close()
	defer socket.Close()
	u.check(socket.WriteMessage(websocket.TextMessage, []byte("ping")))
	_, echo, err := socket.ReadMessage()
	u.check(err)
	u.equal("the WebSocket's echo", string(echo), "ping")

	h2c := &http.Transport{Protocols: new(http.Protocols)}
	h2c.Protocols.SetUnencryptedHTTP2(true)
	defer h2c.CloseIdleConnections()
	resp, err := h2c.RoundTrip(at("/"))
	u.check(err)
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); resp.StatusCode != http.StatusOK || len(body) > 0 {
		u.Errorf("h2c did not go on as h2c: %s %s", resp.Status, body)
	}
}

func TestRouterFollowsASandbox(t *testing.T) {
	u := newCLIUser(t)
	u.must("create", "one")
	u.must("create", "other")
	u.answers(u.routed("one", "POST", "/execute", hostnameCommand, "X-Sandbox-Pod-IP", u.pod("other").Status.PodIP), 200, `"one\n"`)
	for range 3 {
		u.must("pause", "one")
		u.answers(u.routed("one", "POST", "/execute", hostnameCommand), 502, "paused")
		u.kubectl("patch", "sandbox/one", "--type=merge", "-p", `{"spec":{"operatingMode":"Running"}}`)
		u.answers(u.routed("one", "POST", "/execute", hostnameCommand), 200, `"one\n"`)
	}
}

func TestRouterWaitsForAnImagesOwnRuntime(t *testing.T) {
	u := newCLIUser(t)
	u.apply(`{"apiVersion": "agents.x-k8s.io/v1beta1", "kind": "Sandbox", "metadata": {"name": "late"}, "spec": {"podTemplate": {"spec": {
	  "terminationGracePeriodSeconds": 0, "containers": [{"name": "main", "image": "paddock.local/base",
	    "command": ["python3", "-c", ` + strconv.Quote(mirror) + `, "8888", "0.5"],
	    "readinessProbe": {"exec": {"command": ["curl", "-s", "localhost:8888"]}, "periodSeconds": 1, "timeoutSeconds": 10}}]}}}}`)
	u.answers(u.routed("late", "GET", "/exists/file", ""), 200, "GET /exists/file HTTP/1.1")
}

func TestRouterAuthorisesEachCaller(t *testing.T) {
	u, stranger := newCLIUser(t), newCLIUser(t)
	u.must("create", "mine")
	for _, caller := range []struct {
		token string
		code  int
		want  string
	}{
		{u.tokenWithRole("edit"), 200, `"mine\n"`},
		{u.tokenWithRole("view"), 403, "sandboxes/proxy"},
		{stranger.tokenWithRole("admin"), 403, "sandboxes/proxy"},
	} {
		u.answers(u.routed("mine", "POST", "/execute", hostnameCommand, "Authorization", "Bearer "+caller.token), caller.code, caller.want)

		// Who opened a tunnel counts, and not a token inside.
		tunnelled := u.routed("mine", "POST", "/execute", hostnameCommand)
		tunnelled.URL.Host = u.tunnel(caller.token)
		u.answers(tunnelled, caller.code, caller.want)
	}
	u.answers(u.routed("mine", "POST", "/execute", hostnameCommand, "Authorization", ""), 401, "token")
}

func TestKubectlTop(t *testing.T) {
	u := newCLIUser(t)
	u.createCounter("large", 64)
	u.must("create", "busy", "--cpu", "100m", "--", "sh", "-c", "while :; do :; done")
	viewer := u.tokenWithRole("view")

	var cores, mebibytes int
	row := u.kubectl("top", "pod", "large", "--no-headers", "--token", viewer)
	if _, err := fmt.Sscanf(row, "large %dm %dMi", &cores, &mebibytes); err != nil || mebibytes < 64 || mebibytes > 256 {
		t.Errorf("a sandbox with a heap of 64 MiB shows as %q", row)
	}
	harness.Eventually(t, func() error {
		if rows := u.kubectl("top", "pod", "--no-headers"); !regexp.MustCompile(`^busy +[1-9]\d*m .*\nlarge .*$`).MatchString(rows) {
			return fmt.Errorf("a busy sandbox and another show as %q", rows)
		}
		return nil
	})
	if got := paddock.Run(t, "", "kubectl", "top", "pod", "-A", "--token", viewer); !strings.Contains(got.Stderr, "Forbidden") {
		t.Errorf("a viewer of one namespace asks for all: %v", got)
	}
}
