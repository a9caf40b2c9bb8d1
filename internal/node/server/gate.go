package server

import (
	"crypto/x509"
	"net/http"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"paddock.dev/paddock/internal/nodeapi"
)

// Gate keeps a node's two kinds of caller apart, on one listener.
type Gate struct {
	// Clients are the authorities whose certificates reach into any Pod. Peers sign those of nodes.
	Clients, Peers []*x509.Certificate
	// Users sign certificates that reach into Pods only if Allowed says so.
	Users   []*x509.Certificate
	Allowed func(*http.Request) bool
}

// Authorities returns those that a handshake should accept.
func (g Gate) Authorities() *x509.CertPool {
	pool := x509.NewCertPool()
	for _, authority := range slices.Concat(g.Clients, g.Peers, g.Users) {
		pool.AddCert(authority)
	}
	return pool
}

// Handler lets clients reach pods, and nodes reach snapshots. A certificate that names a node never
// reaches pods, even if one authority signs both kinds.
func (g Gate) Handler(pods http.Handler, snapshots func(w http.ResponseWriter, r *http.Request, peer string)) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc(nodeapi.SnapshotRoute, func(w http.ResponseWriter, r *http.Request) {
		if peer, isNode := nodeOf(r); isNode && signedBy(r, g.Peers) {
			if admit(w, r, "node "+peer) {
				snapshots(w, r, peer)
			}
			return
		}
		http.Error(w, "only a node's peer certificate may fetch a snapshot", http.StatusForbidden)
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if _, isNode := nodeOf(r); !isNode && (signedBy(r, g.Clients) || signedBy(r, g.Users) && g.Allowed(r)) {
			pods.ServeHTTP(w, r)
			return
		}
		http.Error(w, "this certificate may not reach into Pods", http.StatusForbidden)
	})
	return mux
}

func nodeOf(r *http.Request) (name string, isNode bool) {
	return strings.CutPrefix(r.TLS.PeerCertificates[0].Subject.CommonName, nodeapi.NodeUserPrefix)
}

func signedBy(r *http.Request, authorities []*x509.Certificate) bool {
	return slices.ContainsFunc(r.TLS.VerifiedChains, func(chain []*x509.Certificate) bool {
		return slices.ContainsFunc(authorities, chain[len(chain)-1].Equal)
	})
}

// Review returns a check that a request's certificate names a user who may run commands through the
// node, as the API server's own does. It is the right that a kubelet asks for.
func Review(reviews authorizationclient.SubjectAccessReviewInterface, node string) func(*http.Request) bool {
	return func(r *http.Request) bool {
		subject := r.TLS.PeerCertificates[0].Subject
		review, err := reviews.Create(r.Context(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User: subject.CommonName, Groups: slices.Concat(subject.Organization, []string{"system:authenticated"}),
				ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "create", Resource: "nodes", Subresource: "proxy", Name: node},
			},
		}, metav1.CreateOptions{})
		if err != nil {
			log.FromContext(r.Context()).Error(err, "Reviewing a caller")
		}
		return err == nil && review.Status.Allowed
	}
}
