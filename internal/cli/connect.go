package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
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
	return &cluster{WithWatch: verbs.Kubernetes(), verbs: verbs, config: config, namespace: namespace}, nil
}

// connectTo is connect for a command whose argument names an object of kind k.
func (p *program) connectTo(k *kind, arg string) (*cluster, client.ObjectKey, error) {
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

const pageSize = 500

// each visits every object of a list's kind, fetching a page at a time.
func (c *cluster) each(ctx context.Context, empty client.ObjectList, visit func(client.Object), opts ...client.ListOption) error {
	paging := (&client.ListOptions{Limit: pageSize}).ApplyOptions(opts)
	for {
		page := empty.DeepCopyObject().(client.ObjectList)
		if err := c.List(ctx, page, paging); err != nil {
			return err
		}
		err := meta.EachListItem(page, func(obj runtime.Object) error {
			visit(obj.(client.Object))
			return nil
		})
		if paging.Continue = page.GetContinue(); err != nil || paging.Continue == "" {
			return err
		}
	}
}

// object returns an object that has only its name.
func (c *cluster) object(r ref) client.Object {
	obj := r.kind.empty.DeepCopyObject().(client.Object)
	obj.SetNamespace(c.namespace)
	obj.SetName(r.name)
	return obj
}

// fetch fills in an object that has only its name, if the format shows more than that.
func (c *cluster) fetch(ctx context.Context, out *output, obj client.Object) error {
	if !out.needsObject() || obj.GetResourceVersion() != "" {
		return nil
	}
	return c.Get(ctx, client.ObjectKeyFromObject(obj), obj)
}
