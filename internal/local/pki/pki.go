// Package pki makes the certificate authorities of one machine, and the certificates they sign.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	year           = 365 * 24 * time.Hour
	authorityLife  = 50 * year
	leafLife       = 5 * year // Renewal needs a restart, so this is longer than any uptime.
	clockAllowance = 24 * time.Hour
)

// Pair is a certificate and its private key, both in PEM.
type Pair struct {
	Cert []byte
	Key  []byte
}

// NewAuthority makes a self-signed certificate authority.
func NewAuthority(name string) (Pair, error) {
	return sign(nil, authorityLife, &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
		MaxPathLenZero:        true,
	})
}

// Client issues a certificate that Kubernetes reads as a user in some groups.
func (ca Pair) Client(user string, groups ...string) (Pair, error) {
	return ca.issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: groups},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
}

// Server issues a certificate for serving at some host names and addresses.
func (ca Pair) Server(name string, hosts ...string) (Pair, error) {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return ca.issue(template)
}

func (ca Pair) issue(template *x509.Certificate) (Pair, error) {
	issuer, err := tls.X509KeyPair(ca.Cert, ca.Key)
	if err != nil {
		return Pair{}, fmt.Errorf("reading the certificate authority: %w", err)
	}
	template.KeyUsage = x509.KeyUsageDigitalSignature
	return sign(&issuer, leafLife, template)
}

// sign makes a key and a certificate for it. With no issuer, the key signs its own certificate.
func sign(issuer *tls.Certificate, life time.Duration, template *x509.Certificate) (Pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, err
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	now := time.Now()
	template.NotBefore, template.NotAfter = now.Add(-clockAllowance), now.Add(life)
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return Pair{}, fmt.Errorf("signing a certificate for %s: %w", template.Subject.CommonName, err)
	}

	var pair Pair
	if pair.Cert, err = cert.EncodeCertificates(&x509.Certificate{Raw: der}); err != nil {
		return Pair{}, err
	}
	pair.Key, err = keyutil.MarshalPrivateKeyToPEM(key)
	return pair, err
}
