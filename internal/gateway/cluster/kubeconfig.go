package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Kubeconfig is one context of a kubeconfig, known to be safe to use on a server.
type Kubeconfig struct {
	// Config holds the address and the credentials.
	Config *rest.Config
	text   []byte
}

// ParseKubeconfig keeps one context of a kubeconfig, by default the current one. It refuses a
// context that would run a program, read a file, or send credentials without TLS.
func ParseKubeconfig(text []byte, context string) (*Kubeconfig, error) {
	file, err := clientcmd.Load(text)
	if err != nil {
		// The parser's message can quote a credential.
		return nil, errors.New("it is not a kubeconfig in YAML or JSON")
	}
	file.CurrentContext = cmp.Or(context, file.CurrentContext)
	if err := clientcmdapi.MinifyConfig(file); err != nil {
		return nil, err
	}
	chosen := file.Contexts[file.CurrentContext]
	server, user := file.Clusters[chosen.Cluster], file.AuthInfos[chosen.AuthInfo]
	if server == nil || user == nil {
		return nil, fmt.Errorf("context %q needs a cluster and a user", file.CurrentContext)
	}
	if err := checkSafe(server, user); err != nil {
		return nil, err
	}
	k := &Kubeconfig{}
	if k.Config, err = clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig(); err != nil {
		return nil, err
	}
	k.text, err = clientcmd.Write(*file)
	return k, err
}

func checkSafe(server *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) error {
	const (
		runs  = "would run a program: use a ServiceAccount's token"
		reads = `would read a local file: put its content in the kubeconfig, as "kubectl config view --flatten" does for certificates`
	)
	address, err := url.Parse(server.Server)
	for _, rule := range []struct {
		broken     bool
		field, why string
	}{
		{user.Exec != nil, "exec", runs},
		{user.AuthProvider != nil, "auth-provider", runs},
		{user.TokenFile != "", "tokenFile", reads},
		{user.ClientCertificate != "", "client-certificate", reads},
		{user.ClientKey != "", "client-key", reads},
		{server.CertificateAuthority != "", "certificate-authority", reads},
		{user.Impersonate != "", "as", "cannot be honoured, since requests are made as their caller"},
		{err != nil || address.Scheme != "https" || address.User != nil, "server", "must have the form https://HOST[:PORT]"},
	} {
		if rule.broken {
			return fmt.Errorf("%q %s", rule.field, rule.why)
		}
	}
	return nil
}
