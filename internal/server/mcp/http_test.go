package mcp

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/overload"
)

func TestARequestHoldsOneCall(t *testing.T) {
	handler := New(paddock.New(nil)).Handler(func(context.Context, string) (string, error) { return "default", nil })
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	for name, c := range map[string]struct {
		body    string
		want    int
		mention string
	}{
		"one":                 {call, http.StatusOK, "read_file"},
		"one, after space":    {" \r\n\t" + call, http.StatusOK, "read_file"},
		"a batch":             {"[" + call + "]", http.StatusBadRequest, "batch"},
		"a batch after space": {strings.Repeat(" \r\n\t", 4096) + "[" + call + "]", http.StatusBadRequest, "batch"},
		"too much space":      {strings.Repeat(" ", maxRequestBytes) + call, http.StatusRequestEntityTooLarge, "exceeds"},
	} {
		req, w := httptest.NewRequest(http.MethodPost, Path, strings.NewReader(c.body)), httptest.NewRecorder()
		req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		handler.ServeHTTP(w, req)
		if w.Code != c.want || !strings.Contains(w.Body.String(), c.mention) {
			t.Errorf("%s: got %d and %.100s, want %d", name, w.Code, w.Body, c.want)
		}
	}
}

func TestBodiesInMemoryHaveAShare(t *testing.T) {
	limits := overload.Defaults()
	limits.Buffered = 2 * maxRequestBytes
	server := overload.New(limits).Server(t.Context(), New(paddock.New(nil)).Handler(func(ctx context.Context, key string) (string, error) {
		return key, overload.Admit(ctx, key)
	}))
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	expect := func(key string, body io.Reader, want int) {
		req, w := httptest.NewRequestWithContext(server.ConnContext(t.Context(), nil), http.MethodPost, Path, body), httptest.NewRecorder()
		req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "X-Api-Key": {key}}
		server.Handler.ServeHTTP(w, req)
		if w.Code != want || (w.Header().Get("Retry-After") != "") != (want == http.StatusTooManyRequests) {
			t.Errorf("%s: got %d, %v and %.100s, want %d", key, w.Code, w.Header(), w.Body, want)
		}
	}
	slow, sender := io.Pipe() // Its length is not known, so it counts as the largest.
	go func() {
		defer sender.Close()
		_, _ = io.WriteString(sender, call)
		expect("ada", strings.NewReader(call), http.StatusTooManyRequests)
		expect("bob", strings.NewReader(call), http.StatusOK)
	}()
	expect("ada", slow, http.StatusOK)
	expect("ada", strings.NewReader(call), http.StatusOK)
}
