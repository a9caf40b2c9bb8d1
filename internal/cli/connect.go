package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/local"
	"paddock.dev/paddock/internal/version"
)

// cluster is a client of the chosen cluster, and the namespace to work in.
type cluster struct {
	client.WithWatch

	verbs     *paddock.Client
	core      corev1client.CoreV1Interface // for the subresources that stream
	config    *rest.Config
	namespace string
}

// connect reads the kubeconfig. It makes no request, and later requests share one connection.
func (p *program) connect() (*cluster, error) {
	rules, err := loadingRules(p.kubeconfig)
	if err != nil {
		return nil, err
	}
	kubeconfig := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{
		CurrentContext: p.kubeContext,
		Context:        clientcmdapi.Context{Namespace: p.namespace},
	})
	config, err := kubeconfig.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New(`found no Paddock: start one with "paddock up", or point KUBECONFIG at a cluster that has it`)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	namespace, _, err := kubeconfig.Namespace()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	config.QPS = -1
	config.UserAgent = "paddock/" + version.String()
	config.WarningHandler = rest.NewWarningWriter(p.ErrOut, rest.WarningWriterOptions{Deduplicate: true})

	p.cluster, err = newCluster(config, namespace)
	if err != nil {
		return nil, fmt.Errorf("making a client for %s: %w", config.Host, err)
	}
	return p.cluster, nil
}

// loadingRules says which kubeconfig to read: the flag's, KUBECONFIG's, the default data directory's
// or kubectl's. One that cannot be read is an error, since the next may be for another cluster.
func loadingRules(flag string) (*clientcmd.ClientConfigLoadingRules, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = flag
	if flag != "" || os.Getenv(clientcmd.RecommendedConfigPathEnvVar) != "" {
		return rules, nil
	}
	path := local.KubeconfigPath(local.DefaultDataDir())
	file, err := os.Open(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return rules, nil
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("no permission to read %s: use sudo, or point KUBECONFIG at a kubeconfig of your own", path)
	case err != nil:
		return nil, err
	}
	rules.ExplicitPath = path
	return rules, file.Close()
}

func newCluster(config *rest.Config, namespace string) (*cluster, error) {
	verbs, err := paddock.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &cluster{WithWatch: verbs.Kubernetes(), verbs: verbs, core: core, config: config, namespace: namespace}, nil
}

// connectTo is connect for a command whose argument names a sandbox.
func (p *program) connectTo(arg string) (*cluster, client.ObjectKey, error) {
	return p.connectToKind(sandboxKind, arg)
}

// connectToKind is connect for a command whose argument names an object of kind k.
func (p *program) connectToKind(k *kind, arg string) (*cluster, client.ObjectKey, error) {
	name, err := k.parseName(arg)
	if err != nil {
		return nil, client.ObjectKey{}, err
	}
	c, err := p.connect()
	if err != nil {
		return nil, client.ObjectKey{}, err
	}
	return c, c.key(name), nil
}

func (c *cluster) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: c.namespace, Name: name}
}
