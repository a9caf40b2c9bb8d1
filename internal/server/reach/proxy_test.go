package reach

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestAFailureLeavesTheCallersConnectionUsable(t *testing.T) {
	c := &Client{cache: holding(), live: holding()}
	server := httptest.NewServer(Proxy{
		Transport: c.Transport(Ref{Namespace: "ns", Name: "gone"}, 80),
		Rewrite:   func(*http.Request) {},
		Fail:      func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	defer server.Close()
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	replies := bufio.NewReader(conn)
	for i := range 20 {
		_, _ = io.WriteString(conn, "POST / HTTP/1.1\r\nHost: any\r\nContent-Length: 6\r\n\r\nunread")
		resp, err := http.ReadResponse(replies, nil)
		if err != nil || resp.StatusCode != http.StatusBadGateway {
			t.Fatalf("request %d: got %v, %v", i, resp, err)
		}
		resp.Body.Close()
	}
}
