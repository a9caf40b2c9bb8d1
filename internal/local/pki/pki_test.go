package pki

import (
	"crypto/tls"
	"crypto/x509"
	"testing"
)

func TestCertificatesServeOnlyTheirPurpose(t *testing.T) {
	must := func(pair Pair, err error) Pair {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return pair
	}
	ca, other := must(NewAuthority("ca")), must(NewAuthority("other"))
	server := must(ca.Server("api", "localhost", "127.0.0.1"))
	client := must(ca.Client("someone", "group"))

	for name, tc := range map[string]struct {
		leaf, root Pair
		host       string
		usage      x509.ExtKeyUsage
		valid      bool
	}{
		"server by name":     {server, ca, "localhost", x509.ExtKeyUsageServerAuth, true},
		"server by address":  {server, ca, "127.0.0.1", x509.ExtKeyUsageServerAuth, true},
		"server elsewhere":   {server, ca, "127.0.0.2", x509.ExtKeyUsageServerAuth, false},
		"server as client":   {server, ca, "", x509.ExtKeyUsageClientAuth, false},
		"client":             {client, ca, "", x509.ExtKeyUsageClientAuth, true},
		"client as server":   {client, ca, "", x509.ExtKeyUsageServerAuth, false},
		"client of other CA": {client, other, "", x509.ExtKeyUsageClientAuth, false},
	} {
		t.Run(name, func(t *testing.T) {
			leaf, err := tls.X509KeyPair(tc.leaf.Cert, tc.leaf.Key)
			if err != nil {
				t.Fatal(err)
			}
			roots := x509.NewCertPool()
			roots.AppendCertsFromPEM(tc.root.Cert)
			_, err = leaf.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: tc.host, KeyUsages: []x509.ExtKeyUsage{tc.usage}})
			if (err == nil) != tc.valid {
				t.Errorf("Verify() = %v, want valid = %v", err, tc.valid)
			}
		})
	}
}
