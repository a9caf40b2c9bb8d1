package hosted

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/certificate/csr"
	"k8s.io/client-go/util/keyutil"

	"paddock.dev/paddock/internal/nodeapi"
)

// signingTimeout covers an operator that is being replaced.
const signingTimeout = 2 * time.Minute

// requestCertificates has the cluster sign the node's two certificates, which the operator approves only for a
// Pod on this host. It points cfg at them, and returns when they should be replaced.
func (cfg *Config) requestCertificates(ctx context.Context) (renewal time.Time, err error) {
	ctx, cancel := context.WithTimeout(ctx, signingTimeout)
	defer cancel()
	n, pod := &cfg.Node, cfg.Node.Kube
	api, err := kubernetes.NewForConfig(pod)
	if err != nil {
		return renewal, err
	}
	file := func(name string) string { return filepath.Join(cfg.KeyDir, name) }
	n.CertFile, n.KeyFile, n.PeerCertFile, n.PeerKeyFile = file("serving.crt"), file("serving.key"), file("client.crt"), file("client.key")
	n.PeerCAFile, cfg.Host.UserCAFile = file("peers.crt"), file("users.crt")
	n.Kube = rest.AnonymousClientConfig(pod)
	n.Kube.CertFile, n.Kube.KeyFile = n.PeerCertFile, n.PeerKeyFile

	user := nodeapi.NodeUserPrefix + n.Name
	var renewals []time.Time
	for _, r := range []request{{
		signer: certificatesv1.KubeAPIServerClientSignerName, usage: certificatesv1.UsageClientAuth,
		subject:  pkix.Name{CommonName: user, Organization: []string{"system:nodes", "paddock:nodes"}},
		certFile: n.PeerCertFile, keyFile: n.PeerKeyFile,
	}, {
		signer: certificatesv1.KubeletServingSignerName, usage: certificatesv1.UsageServerAuth,
		subject: pkix.Name{CommonName: user, Organization: []string{"system:nodes"}}, addresses: []net.IP{cfg.Address.AsSlice()},
		certFile: n.CertFile, keyFile: n.KeyFile,
	}} {
		if renewal, err = r.obtain(ctx, api); err != nil {
			return renewal, err
		}
		renewals = append(renewals, renewal)
	}

	settings, err := api.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "extension-apiserver-authentication", metav1.GetOptions{})
	if err != nil {
		return renewal, err
	}
	users := settings.Data["client-ca-file"]
	servers, err := os.ReadFile(pod.CAFile)
	return slices.MinFunc(renewals, time.Time.Compare), errors.Join(err,
		certutil.WriteCert(cfg.Host.UserCAFile, []byte(users)),
		certutil.WriteCert(n.PeerCAFile, []byte(users+"\n"+string(servers))),
	)
}

// request is a certificate to ask for, and where to put it.
type request struct {
	signer            string
	usage             certificatesv1.KeyUsage
	subject           pkix.Name
	addresses         []net.IP
	certFile, keyFile string
}

// obtain returns the time at which a fifth of the certificate's life will be left.
func (r request) obtain(ctx context.Context, api kubernetes.Interface) (renewal time.Time, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return renewal, err
	}
	keyPEM, keyErr := keyutil.MarshalPrivateKeyToPEM(key)
	asked, err := certutil.MakeCSR(key, &r.subject, nil, r.addresses)
	if err := errors.Join(keyErr, err); err != nil {
		return renewal, err
	}
	usages := []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, r.usage}
	name, uid, err := csr.RequestCertificateWithContext(ctx, api, asked, "", r.signer, nil, usages, key)
	if err != nil {
		return renewal, err
	}
	certPEM, err := csr.WaitForCertificate(ctx, api, name, uid)
	if err != nil {
		return renewal, fmt.Errorf("request %s to %s: %w", name, r.signer, err)
	}
	chain, err := certutil.ParseCertsPEM(certPEM)
	if err != nil {
		return renewal, err
	}
	expiry := chain[0].NotAfter
	return expiry.Add(-time.Until(expiry) / 5), errors.Join(keyutil.WriteKey(r.keyFile, keyPEM), certutil.WriteCert(r.certFile, certPEM))
}
