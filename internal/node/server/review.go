package server

import (
	"net/http"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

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
