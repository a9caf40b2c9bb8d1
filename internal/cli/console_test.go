package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
)

func TestConsoleLink(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		switch req.Header.Get("Authorization") {
		case "Bearer local":
			fmt.Fprint(w, `{"ticket": "t", "url": "http://127.0.0.1:7070"}`)
		case "Bearer cluster":
			fmt.Fprint(w, `{"ticket": "t"}`)
		case "":
			http.Error(w, `{"code": 401, "message": "a bearer token is required"}`, http.StatusUnauthorized)
		default:
			http.NotFound(w, req)
		}
	}))
	defer server.Close()
	const page = "/console/#namespace=team&ticket=t"
	for _, tc := range []struct{ token, serverURL, want string }{
		{"local", "", "http://127.0.0.1:7070" + page},
		{"local", server.URL + "/", server.URL + page},
		{"cluster", "", server.URL + page},
		{"", "", "not a client certificate"},
		{"not Paddock", "", "give that with --url"},
	} {
		link, err := consoleLink(t.Context(), &rest.Config{Host: server.URL, BearerToken: tc.token}, tc.serverURL, "team")
		if link != tc.want && (err == nil || !strings.Contains(err.Error(), tc.want)) {
			t.Errorf("%+v: got %q and %v", tc, link, err)
		}
	}
}

func TestConsoleSendsNoTokenInTheClear(t *testing.T) {
	for serverURL, want := range map[string]bool{
		"https://paddock.example.com": true, "http://localhost:7070": true, "http://[::1]:7070": true,
		"http://paddock.example.com": false, "http://localhost.example.com": false, "localhost:7070": false, "paddock.example.com": false,
	} {
		if _, err := serverClient(&rest.Config{}, serverURL); (err == nil) != want {
			t.Errorf("%s: got %v", serverURL, err)
		}
	}
}
