package install

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"paddock.dev/paddock/deploy"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/local/pki"
)

const (
	authorityName = "paddock-authority"
	serverHost    = serverName + "." + deploy.Namespace + ".svc"

	// renewalMargin is how long before it expires a certificate is replaced.
	renewalMargin = 365 * 24 * time.Hour
)

// certificates are the server's: one for its TLS port, and one that nodes trust.
type certificates struct{ authority, serving, client pki.Pair }

func readCertificates(ctx context.Context, live client.Reader) (certs certificates, err error) {
	authority, authorityErr := kube.Find[corev1.Secret](ctx, live, deploy.Namespace, authorityName)
	server, serverErr := kube.Find[corev1.Secret](ctx, live, deploy.Namespace, serverName)
	pair := func(secret *corev1.Secret, name string) pki.Pair {
		if secret == nil {
			return pki.Pair{}
		}
		return pki.Pair{Cert: secret.Data[name+".crt"], Key: secret.Data[name+".key"]}
	}
	return certificates{pair(authority, "tls"), pair(server, "tls"), pair(server, "client")}, errors.Join(authorityErr, serverErr)
}

// renewed keeps the certificates that are valid beyond renewalMargin, and replaces the others.
func (c certificates) renewed(now time.Time) (_ certificates, err error) {
	later := now.Add(renewalMargin)
	if !c.isValid(c.authority, later) {
		if c.authority, err = pki.NewAuthority(authorityName); err != nil {
			return c, err
		}
	}
	if !c.isValid(c.serving, later) {
		if c.serving, err = c.authority.Server(serverName, serverHost, "localhost", "127.0.0.1"); err != nil {
			return c, err
		}
	}
	if !c.isValid(c.client, later) {
		c.client, err = c.authority.Client(serverName)
	}
	return c, err
}

func (c certificates) isValid(pair pki.Pair, at time.Time) bool {
	roots := x509.NewCertPool()
	parsed, err := tls.X509KeyPair(pair.Cert, pair.Key)
	if err != nil || !roots.AppendCertsFromPEM(c.authority.Cert) {
		return false
	}
	_, err = parsed.Leaf.Verify(x509.VerifyOptions{Roots: roots, CurrentTime: at, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}})
	return err == nil
}

func (c certificates) objects() (objects, error) {
	secret := func(name string, data map[string][]byte) *corev1.Secret {
		return &corev1.Secret{APIVersion: "v1", Kind: "Secret", Namespace: deploy.Namespace, Name: name, Data: data}
	}
	var all objects
	for _, typed := range []client.Object{
		secret(authorityName, map[string][]byte{"tls.crt": c.authority.Cert, "tls.key": c.authority.Key}),
		secret(serverName, map[string][]byte{
			"tls.crt": c.serving.Cert, "tls.key": c.serving.Key, "client.crt": c.client.Cert, "client.key": c.client.Key,
			"ca.crt": c.authority.Cert,
		}),
		&corev1.ConfigMap{
			APIVersion: "v1", Kind: "ConfigMap", Namespace: deploy.Namespace, Name: authorityName,
			Data: map[string]string{"ca.crt": string(c.authority.Cert)},
		},
	} {
		obj, err := untyped(typed)
		if err != nil {
			return nil, err
		}
		all = append(all, obj)
	}
	return all, nil
}
