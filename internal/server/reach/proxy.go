package reach

import (
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
)

// Proxy streams a request into a sandbox and its reply back. It is cheap to make for each request.
type Proxy struct {
	// Transport is a Client's Transport or AgentTransport.
	Transport http.RoundTripper
	// Rewrite edits the request on its way in. It must remove the caller's credentials.
	Rewrite func(*http.Request)
	// Reply, if not nil, edits the headers on their way out. Interim replies, which it would not see, are dropped.
	Reply func(http.Header)
	// Fail answers in place of a sandbox that could not be reached.
	Fail func(http.ResponseWriter, *http.Request, error)
}

func (p Proxy) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	_ = http.NewResponseController(w).EnableFullDuplex() // Where it is not supported, it is not needed.
	if p.Reply != nil {
		w = finalOnly{w}
	}
	var upgrading bool
	proxy := httputil.ReverseProxy{
		Transport: p.Transport,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.RawQuery = r.In.URL.RawQuery // Nothing here reads it, so nothing need be cut from it.
			r.SetXForwarded()
			p.Rewrite(r.Out)
			upgrading = r.Out.Header.Get("Upgrade") != ""
		},
		ModifyResponse: func(resp *http.Response) error {
			// ReverseProxy's own check comes after Reply, and passes if that has removed Upgrade. The
			// sandbox would then hold the caller's connection, and read the requests that follow on it.
			if resp.StatusCode == http.StatusSwitchingProtocols && !upgrading {
				return errors.New("the sandbox switched protocols without being asked to")
			}
			if p.Reply != nil {
				p.Reply(resp.Header)
			}
			return nil
		},
		ErrorHandler:  p.Fail,
		FlushInterval: -1,
		BufferPool:    &buffers,
		ErrorLog:      log.New(io.Discard, "", 0), // A sandbox that hangs up is no news.
	}
	proxy.ServeHTTP(w, req)
}

// finalOnly drops the replies with a status of 1xx. A switch of protocols does not pass through it.
type finalOnly struct{ http.ResponseWriter }

func (w finalOnly) WriteHeader(code int) {
	if code >= http.StatusOK {
		w.ResponseWriter.WriteHeader(code)
	}
}

func (w finalOnly) Unwrap() http.ResponseWriter { return w.ResponseWriter }

const bufferSize = 32 << 10

var buffers bufferPool

type bufferPool struct{ pool sync.Pool }

func (p *bufferPool) Get() []byte {
	if buffer, ok := p.pool.Get().(*[bufferSize]byte); ok {
		return buffer[:]
	}
	return make([]byte, bufferSize)
}

func (p *bufferPool) Put(buffer []byte) { p.pool.Put((*[bufferSize]byte)(buffer)) }

// Quarantine keeps a sandbox's reply from acting on the server's origin in a browser.
func Quarantine(h http.Header) {
	RemoveHeaders(h, "Set-Cookie", "Clear-Site-Data", "Service-Worker-Allowed", "Alt-Svc", "Strict-Transport-Security")
	h.Add("Content-Security-Policy", "sandbox")
	h.Set("X-Content-Type-Options", "nosniff")
	// A cache goes by URL, and would serve this reply in place of the server's own page.
	h.Set("Cache-Control", "no-store")
}

// RemoveHeaders removes those whose canonical names begin with one of the prefixes.
func RemoveHeaders(h http.Header, prefixes ...string) {
	for name := range h {
		for _, prefix := range prefixes {
			if strings.HasPrefix(name, prefix) {
				delete(h, name)
			}
		}
	}
}
