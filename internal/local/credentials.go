package local

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"

	"paddock.dev/paddock/deploy"
	"paddock.dev/paddock/internal/local/pki"
)

const (
	// clusterCA signs every server's certificate, and those of the API server's clients.
	clusterCA = "ca"
	// nodeClientCA signs only the two callers of the node, as it lets them exec in any Pod.
	nodeClientCA = "node-client-ca"

	apiServerNodeClient = apiServer + "-node-client"
	serverNodeClient    = server + "-node-client"

	// supervisorUser is "paddock up" itself.
	supervisorUser = "paddock-up"

	serviceAccountKeyFile = pkiDir + "/service-account.key"
	tokenFile             = pkiDir + "/tokens.csv"
)

func certFile(name string) string       { return pkiDir + "/" + name + ".crt" }
func keyFile(name string) string        { return pkiDir + "/" + name + ".key" }
func kubeconfigFile(name string) string { return pkiDir + "/" + name + ".kubeconfig" }

// writeCredentials reissues every certificate and kubeconfig. The CAs, the key of
// ServiceAccount tokens and the administrator's token stay, so what clients hold remains valid.
func (m *machine) writeCredentials() error {
	ca, err := loadAuthority(m.dir, clusterCA)
	if err != nil {
		return err
	}
	nodeCA, err := loadAuthority(m.dir, nodeClientCA)
	if err != nil {
		return err
	}
	return errors.Join(
		m.writeCertificates(ca, nodeCA),
		m.writeComponentKubeconfigs(ca),
		m.writeAdminCredentials(ca),
		ensureServiceAccountKey(m.dir),
	)
}

func (m *machine) writeCertificates(ca, nodeCA pki.Pair) error {
	apiHosts := []string{
		loopback.String(), m.apiServiceIP().String(),
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc." + clusterDomain,
	}
	write := func(name string, issue func(string, ...string) (pki.Pair, error), hosts ...string) error {
		pair, err := issue(name, hosts...)
		if err != nil {
			return err
		}
		return writePair(m.dir.write, name, pair)
	}
	return cmp.Or(
		write(apiServer, ca.Server, apiHosts...),
		write(server, ca.Server, m.serverTLS.Addr().String(), "localhost"),
		write(node, ca.Server, loopback.String(), m.NodeName),
		write(apiServerNodeClient, nodeCA.Client),
		write(serverNodeClient, nodeCA.Client),
	)
}

func (m *machine) writeComponentKubeconfigs(ca pki.Pair) error {
	// Inside the router's namespace, the API server is the relay on that namespace's loopback.
	relay := netip.AddrPortFrom(loopback, relayPort)
	for name, identity := range map[string]struct {
		api    netip.AddrPort
		user   string
		groups []string
	}{
		supervisorUser:    {m.api, supervisorUser, []string{"system:masters"}},
		controllerManager: {m.api, "system:kube-controller-manager", nil},
		scheduler:         {m.api, "system:kube-scheduler", nil},
		server:            {m.api, "system:serviceaccount:" + deploy.Namespace + ":" + deploy.ServerAccount, []string{"system:serviceaccounts", "system:serviceaccounts:" + deploy.Namespace}},
		node:              {m.api, "system:node:" + m.NodeName, []string{"system:nodes", "paddock:nodes"}},
		kubeProxy:         {relay, "system:kube-proxy", nil},
		coreDNS:           {relay, "paddock:coredns", nil},
	} {
		pair, err := ca.Client(identity.user, identity.groups...)
		if err != nil {
			return err
		}
		config, err := kubeconfig(identity.api, ca, &clientcmdapi.AuthInfo{ClientCertificateData: pair.Cert, ClientKeyData: pair.Key})
		if err != nil {
			return err
		}
		if err := m.dir.write(kubeconfigFile(name), config); err != nil {
			return err
		}
	}
	return nil
}

// writeAdminCredentials uses a token, because a certificate could not pass through the server.
func (m *machine) writeAdminCredentials(ca pki.Pair) error {
	config, err := kubeconfig(m.serverTLS, ca, &clientcmdapi.AuthInfo{Token: m.Token})
	if err != nil {
		return err
	}
	return errors.Join(
		m.dir.write(tokenFile, fmt.Appendf(nil, "%s,admin,admin,system:masters\n", m.Token)),
		m.dir.keep(adminKubeconfigFile, config),
	)
}

func kubeconfig(api netip.AddrPort, ca pki.Pair, user *clientcmdapi.AuthInfo) ([]byte, error) {
	const name = "paddock"
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: "https://" + api.String(), CertificateAuthorityData: ca.Cert}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: user},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
}

// loadAuthority reads a certificate authority, or makes and stores it if there is none.
func loadAuthority(dir *dataDir, name string) (ca pki.Pair, err error) {
	ca.Cert, err = os.ReadFile(dir.join(certFile(name)))
	if errors.Is(err, fs.ErrNotExist) {
		if ca, err = pki.NewAuthority("paddock-" + name); err != nil {
			return ca, err
		}
		return ca, writePair(dir.keep, name, ca)
	} else if err != nil {
		return ca, err
	}
	ca.Key, err = os.ReadFile(dir.join(keyFile(name)))
	return ca, err
}

// writePair writes the key first, so that a certificate never lacks one.
func writePair(write func(name string, data []byte) error, name string, pair pki.Pair) error {
	if err := write(keyFile(name), pair.Key); err != nil {
		return err
	}
	return write(certFile(name), pair.Cert)
}

func ensureServiceAccountKey(dir *dataDir) error {
	if _, err := os.Stat(dir.join(serviceAccountKeyFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	return dir.keep(serviceAccountKeyFile, key)
}
