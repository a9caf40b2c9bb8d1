package mcp

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestARequestHoldsOneCall(t *testing.T) {
	handler := New(nil, nil).Before(nil, func(context.Context, string) (string, error) { return "default", nil })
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
