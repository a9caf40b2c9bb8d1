package reach

import (
	"cmp"
	"io"
	"net/http"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
)

// Transport sends every request to a port of a sandbox, whatever the host in its URL. It is cheap
// to make, since connections are shared. If it fails with one of this package's errors, nothing of
// the request's body has been read.
//
// It speaks HTTP/1.1, upgrades included. Only a request that itself came in as gRPC or as h2c goes
// on as h2c: HTTP/2 that was agreed in a TLS handshake says nothing of what the sandbox speaks.
func (c *Client) Transport(ref Ref, port uint16) http.RoundTripper {
	return transport{c, ref, endpoint{port: port}}
}

// AgentTransport is Transport for the sandbox's agent. Its caller can run any command there.
func (c *Client) AgentTransport(ref Ref) http.RoundTripper {
	return transport{c, ref, endpoint{agent: true}}
}

type transport struct {
	client *Client
	ref    Ref
	to     endpoint
}

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	out, target := *req, *req.URL
	target.Scheme, target.Host = "http", t.to.host()
	out.URL, out.Host = &target, cmp.Or(req.Host, req.URL.Host, "localhost")
	if req.Body != nil && req.Body != http.NoBody {
		body := &heldBody{body: req.Body}
		out.Body = body
		defer body.release()
	}
	resp, err := attempt(ctx, t.client, t.ref, func(pod *corev1.Pod) (*http.Response, error) {
		link, err := t.client.linkTo(ctx, pod)
		if err != nil {
			return nil, err
		}
		defer func() {
			if link.dropped.Load() { // This request may have undone that.
				link.closeIdle()
			}
		}()
		if body, ok := out.Body.(*heldBody); ok {
			body.reopen()
		}
		if t.wantsH2C(req) {
			return link.h2c.RoundTrip(&out)
		}
		return link.http1.RoundTrip(&out)
	})
	if err != nil && out.Body != nil {
		_ = out.Body.Close() // There may have been no attempt to close it.
	}
	return resp, err
}

func (t transport) wantsH2C(req *http.Request) bool {
	kind, _, _ := strings.Cut(req.Header.Get("Content-Type"), "+")
	return req.ProtoMajor == 2 && (kind == "application/grpc" || req.TLS == nil && !t.to.agent)
}

// heldBody outlasts an attempt that fails to dial: until it is first read or is released, a Close
// is only noted.
type heldBody struct {
	body io.ReadCloser

	mu           sync.Mutex
	free, closed bool
}

func (b *heldBody) Read(p []byte) (int, error) {
	b.update(func() { b.free = true })
	return b.body.Read(p[:min(len(p), chunkBytes-framingBytes)])
}

func (b *heldBody) Close() error {
	b.update(func() { b.closed = true })
	return nil
}

func (b *heldBody) reopen()  { b.update(func() { b.closed = b.closed && b.free }) }
func (b *heldBody) release() { b.update(func() { b.free = true }) }

func (b *heldBody) update(change func()) {
	b.mu.Lock()
	was := b.free && b.closed
	change()
	is := b.free && b.closed
	b.mu.Unlock()
	if is && !was {
		_ = b.body.Close()
	}
}
