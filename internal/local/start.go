package local

import (
	"bytes"
	"context"
	_ "embed" // For the manifests.
	"fmt"
	"io/fs"
	"net"
	"os"
	"text/template"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"paddock.dev/paddock/deploy"
	"paddock.dev/paddock/internal/dataformat"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/manifest"
	"paddock.dev/paddock/internal/node/image"
	"paddock.dev/paddock/internal/node/network"
)

// startFoundation unpacks images and starts the control plane. No sandbox can run yet.
func (m *machine) startFoundation(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return m.unpackImages(ctx) })
	group.Go(func() error { return m.startControlPlane(ctx) })
	return group.Wait()
}

// startControlPlane starts etcd and Kubernetes' components, and applies Paddock's manifests.
func (m *machine) startControlPlane(ctx context.Context) error {
	m.run(etcd, m.etcdSpec())
	m.run(apiServer, m.apiServerSpec())

	config, err := clientcmd.BuildConfigFromFlags("", m.dir.join(kubeconfigFile(supervisorUser)))
	if err != nil {
		return err
	}
	if m.client, err = kube.NewClient(config); err != nil {
		return err
	}
	api, err := discovery.NewDiscoveryClientForConfig(kube.Unthrottled(config))
	if err != nil {
		return err
	}
	m.rest = api.RESTClient()
	if err := m.awaitAPIServer(ctx); err != nil {
		return err
	}

	m.run(scheduler, m.schedulerSpec())
	if err := deploy.Apply(ctx, config); err != nil {
		return fmt.Errorf("applying Paddock's manifests: %w", err)
	}
	// It starts after the CRDs are applied, since its garbage collector and quotas discover new kinds only every 30 s.
	m.run(controllerManager, m.controllerManagerSpec())
	return nil
}

func (m *machine) awaitAPIServer(ctx context.Context) error {
	return m.await(ctx, "the API server", func(ctx context.Context) error {
		return m.rest.Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
	})
}

func (m *machine) networkConfig() network.Config {
	return network.Config{Dir: m.dir.join(nodeDir, "network"), PodCIDR: m.Pods, ServiceCIDR: m.Services, APIPort: relayPort}
}

// startNetwork makes or adopts the router's namespace, and proxies the API server into it.
func (m *machine) startNetwork(ctx context.Context) (stopRelay func(), err error) {
	if m.router, err = network.Setup(ctx, m.networkConfig()); err != nil {
		return nil, fmt.Errorf("setting up the sandboxes' network: %w", err)
	}
	var listener net.Listener
	err = m.router.Do(func() (err error) {
		listener, err = net.ListenTCP("tcp4", &net.TCPAddr{Port: relayPort})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("offering the API server to Pods: %w", err)
	}
	return startRelay(listener, m.api.String()), nil
}

// startWorkers starts the rest, and waits until a Sandbox could be made.
func (m *machine) startWorkers(ctx context.Context) error {
	m.run(node, m.nodeSpec())
	m.run(server, m.serverSpec())

	if _, err := m.apply(ctx, clusterManifests, map[string]any{"Gateway": m.router.Gateway(), "RelayPort": relayPort, "DNSServiceIP": m.dnsServiceIP()}); err != nil {
		return err
	}
	resolvers := hostResolvers()
	if len(resolvers) == 0 {
		m.out.Print("This host names no IPv4 resolver beyond loopback, so sandboxes can look up only the cluster's names")
	}
	if err := m.dir.write(corefileName, corefile(m.router.Gateway(), resolvers)); err != nil {
		return err
	}
	m.run(coreDNS, m.coreDNSSpec())

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return m.awaitAdmission(ctx) })
	group.Go(func() error { return m.await(ctx, "the server", m.checkServer) })
	group.Go(func() error { return m.await(ctx, "the controller manager", m.checkDefaultNamespace) })
	group.Go(func() error { return m.await(ctx, "CoreDNS", m.checkDNS) })
	group.Go(func() error {
		if err := m.await(ctx, "the node", m.checkNode); err != nil {
			return err
		}
		// It starts after the Node exists, since it polls for that only once a second.
		m.run(kubeProxy, m.kubeProxySpec())
		return m.await(ctx, "kube-proxy", m.checkServices)
	})
	return group.Wait()
}

// imageArchives lists the base image's archive, and those that the user has added.
func (m *machine) imageArchives() ([]string, error) {
	archives := []string{m.install.libexec(baseImageFile)}
	names, err := fs.Glob(os.DirFS(m.dir.join(imagesDir)), "*.tar")
	for _, name := range names {
		archives = append(archives, m.dir.join(imagesDir, name))
	}
	return archives, err
}

// unpackImages does the slow part of the node's start, which need not wait for an API server.
func (m *machine) unpackImages(ctx context.Context) error {
	if err := dataformat.Claim(m.dir.join(nodeDir)); err != nil {
		return err
	}
	store, err := image.Open(m.dir.join(nodeDir, "images"))
	if err != nil {
		return err
	}
	for _, archive := range m.images {
		if _, err := store.Import(ctx, archive); err != nil {
			return err
		}
	}
	return nil
}

//go:embed cluster.yaml
var clusterManifests string

// apply expands a Go template of manifests, applies the objects and returns them.
func (m *machine) apply(ctx context.Context, manifests string, values any) ([]*unstructured.Unstructured, error) {
	var text bytes.Buffer
	if err := template.Must(template.New("").Option("missingkey=error").Parse(manifests)).Execute(&text, values); err != nil {
		return nil, err
	}
	objects, err := manifest.Read(&text)
	for _, object := range objects {
		if err := m.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner(supervisorUser), client.ForceOwnership); err != nil {
			return nil, fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return objects, err
}
