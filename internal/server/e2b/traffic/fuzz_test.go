package traffic

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"
)

// FuzzTarget checks that a request has a sandbox's own origin only under that sandbox's host name.
func FuzzTarget(f *testing.F) {
	for _, host := range []string{"80-a-b.Localhost:7070", "080-a.localhost", "65536-a.localhost", "80-.localhost", "[::1]:80", "80-a.localhost.example"} {
		f.Add(host, "other", "8080")
	}
	f.Fuzz(func(t *testing.T, host, id, port string) {
		got, _ := targetOf(&http.Request{Host: host, URL: &url.URL{}, Header: http.Header{idHeader: {id}, portHeader: {port}}}, "localhost")
		if own := fmt.Sprintf("%d-%s.localhost", got.port, got.id); got.ownOrigin && (got.port == 0 || strings.TrimLeft(hostname(host), "0") != own) {
			t.Errorf("%q passes for %s", host, own)
		} else if !got.ownOrigin && got.id != id {
			t.Errorf("it goes to %q", got.id)
		}
	})
}

// FuzzSignature checks that a signature opens nothing but what was signed.
func FuzzSignature(f *testing.F) {
	f.Add("/a:read:b", "c", "/a:read:b", "c", "GET")
	f.Add("/a:read:b", "c", "/a", "b:read:c", "GET")
	f.Add("/a", "", "/a", "", "POST")
	f.Fuzz(func(t *testing.T, signedPath, signedUser, path, user, method string) {
		if strings.Contains(signedUser, ":") {
			return
		}
		sum := sha256.Sum256([]byte(signedPath + ":read:" + signedUser + ":token"))
		query := url.Values{"path": {path}, "username": {user}, "signature": {"v1_" + base64.RawStdEncoding.EncodeToString(sum[:])}}
		signedBy, err := readSignature(&http.Request{Method: method, URL: &url.URL{RawQuery: query.Encode()}}, time.Unix(0, 0))
		want := path == signedPath && user == signedUser && (method == "GET" || method == "HEAD") && len(path+user) <= maxSignedBytes
		if got := err == nil && signedBy("token"); got != want || err == nil && signedBy("other") {
			t.Errorf("it opens: %t (%v), want %t", got, err, want)
		}
	})
}
