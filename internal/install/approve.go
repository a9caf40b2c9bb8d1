package install

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/deploy"
	"paddock.dev/paddock/internal/kube"
)

const (
	nodeAccount = "system:serviceaccount:" + deploy.Namespace + ":" + nodeName
	// hostExtra is what the API server says of a Pod's token: the Node that the Pod is bound to.
	hostExtra = "authentication.kubernetes.io/node-name"
)

// groupsBySigner are the groups that a node's certificate from each signer must have.
var groupsBySigner = map[string][]string{
	certificatesv1.KubeAPIServerClientSignerName: {"system:nodes", "paddock:nodes"},
	certificatesv1.KubeletServingSignerName:      {"system:nodes"},
}

// checkRequest lets a daemon have the name of the Paddock node on its own host, and that host's
// addresses, and nothing more. host and node are nil if they do not exist.
func checkRequest(spec *certificatesv1.CertificateSigningRequestSpec, host, node *corev1.Node) error {
	if host == nil || node == nil || node.Annotations[paddockv1.HostAnnotation] != host.Name {
		return errors.New("the request does not come from a Pod on the host of a Paddock node")
	}
	block, _ := pem.Decode(spec.Request)
	if block == nil {
		return errors.New("the request is not PEM")
	}
	request, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return err
	}
	isForeign := func(ip net.IP) bool {
		return !slices.ContainsFunc(host.Status.Addresses, func(a corev1.NodeAddress) bool { return ip.Equal(net.ParseIP(a.Address)) })
	}
	groups, known := groupsBySigner[spec.SignerName]
	switch user := "system:node:" + node.Name; {
	case !known:
		return fmt.Errorf("a node has no use for signer %s", spec.SignerName)
	case request.Subject.CommonName != user || !sets.New(groups...).Equal(sets.New(request.Subject.Organization...)):
		return fmt.Errorf("the subject must be %s, in groups %v", user, groups)
	case len(request.DNSNames)+len(request.EmailAddresses)+len(request.URIs) > 0 || slices.ContainsFunc(request.IPAddresses, isForeign):
		return fmt.Errorf("the certificate may name only addresses of host %s", host.Name)
	}
	return nil
}

// approver answers the certificate requests of nodes' daemons, and ignores all others.
type approver struct{ live client.Client }

// Reconcile implements reconcile.ObjectReconciler.
func (a approver) Reconcile(ctx context.Context, csr *certificatesv1.CertificateSigningRequest) (_ reconcile.Result, err error) {
	if csr.Spec.Username != nodeAccount || len(csr.Status.Conditions) > 0 {
		return reconcile.Result{}, nil
	}
	var host, node *corev1.Node
	if names := csr.Spec.Extra[hostExtra]; len(names) == 1 {
		if host, err = kube.Find[corev1.Node](ctx, a.live, "", names[0]); err == nil {
			node, err = kube.Find[corev1.Node](ctx, a.live, "", paddockv1.HostedNodeName(names[0]))
		}
		if err != nil {
			return reconcile.Result{}, err
		}
	}
	verdict := certificatesv1.CertificateSigningRequestCondition{Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "PaddockNode"}
	if refusal := checkRequest(&csr.Spec, host, node); refusal != nil {
		verdict.Type, verdict.Message = certificatesv1.CertificateDenied, refusal.Error()
	}
	csr.Status.Conditions = append(csr.Status.Conditions, verdict)
	return reconcile.Result{}, a.live.SubResource("approval").Update(ctx, csr)
}
