package server

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestGate(t *testing.T) {
	authority := func(name string) *x509.Certificate { return &x509.Certificate{Raw: []byte(name)} }
	clients, peers, both := authority("clients"), authority("peers"), authority("both")
	handler := Gate{Clients: []*x509.Certificate{clients, both}, Peers: []*x509.Certificate{peers, both}}.Handler(
		http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "pods") }),
		func(w http.ResponseWriter, _ *http.Request, peer string) { fmt.Fprint(w, "snapshots for ", peer) })

	for _, tc := range []struct {
		name    string
		issuer  *x509.Certificate
		reaches string
	}{
		{"server", clients, "pods"},
		{"server", both, "pods"},
		{"server", peers, ""},
		{"system:node:a", peers, "snapshots for a"},
		{"system:node:a", both, "snapshots for a"},
		{"system:node:a", clients, ""},
	} {
		leaf := &x509.Certificate{}
		leaf.Subject.CommonName = tc.name
		var reached strings.Builder
		for _, path := range []string{"/exec/ns/pod/main", "/snapshots/ns/name/uid/files"} {
			req, reply := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
			req.TLS = &tls.ConnectionState{PeerCertificates: []*x509.Certificate{leaf}, VerifiedChains: [][]*x509.Certificate{{leaf, tc.issuer}}}
			if handler.ServeHTTP(reply, req); reply.Code != http.StatusForbidden {
				reached.Write(reply.Body.Bytes())
			}
		}
		if reached.String() != tc.reaches {
			t.Errorf("%s, signed by %s, reached %q, want %q", tc.name, tc.issuer.Raw, &reached, tc.reaches)
		}
	}
}

// reviews lets one user run commands through one node.
type reviews struct{}

func (reviews) Create(_ context.Context, review *authorizationv1.SubjectAccessReview, _ metav1.CreateOptions) (*authorizationv1.SubjectAccessReview, error) {
	review.Status.Allowed = review.Spec.User == "apiserver" &&
		*review.Spec.ResourceAttributes == authorizationv1.ResourceAttributes{Verb: "create", Resource: "nodes", Subresource: "proxy", Name: "a"}
	return review, nil
}

func TestAUserOfTheClusterNeedsTheRight(t *testing.T) {
	users, peers := &x509.Certificate{Raw: []byte("users")}, &x509.Certificate{Raw: []byte("peers")}
	handler := Gate{Users: []*x509.Certificate{users}, Peers: []*x509.Certificate{peers}, Allowed: Review(reviews{}, "a")}.Handler(http.NotFoundHandler(), nil)
	for _, tc := range []struct {
		name   string
		issuer *x509.Certificate
		want   int
	}{{"apiserver", users, http.StatusNotFound}, {"someone", users, http.StatusForbidden}, {"apiserver", peers, http.StatusForbidden}} {
		leaf := &x509.Certificate{}
		leaf.Subject.CommonName = tc.name
		req, reply := httptest.NewRequest(http.MethodGet, "/exec/ns/pod/main", nil), httptest.NewRecorder()
		req.TLS = &tls.ConnectionState{PeerCertificates: []*x509.Certificate{leaf}, VerifiedChains: [][]*x509.Certificate{{leaf, tc.issuer}}}
		if handler.ServeHTTP(reply, req); reply.Code != tc.want {
			t.Errorf("%s, signed by %s: got %d, want %d", tc.name, tc.issuer.Raw, reply.Code, tc.want)
		}
	}
}
