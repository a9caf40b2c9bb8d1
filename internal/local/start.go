package local

import (
	"context"
	"fmt"
	"net"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/clientcmd"

	"paddock.dev/paddock/deploy"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/node/network"
)

// startFoundation does all that comes before any sandbox could run.
func (m *machine) startFoundation(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return m.unpackImages(ctx) })
	group.Go(func() error { return m.startControlPlane(ctx) })
	return group.Wait()
}

// startControlPlane starts what stores objects and what schedules them, and applies Paddock's manifests.
func (m *machine) startControlPlane(ctx context.Context) error {
	m.run(etcd, m.etcdSpec())
	m.run(apiServer, m.apiServerSpec())

	config, err := clientcmd.BuildConfigFromFlags("", m.dir.join(kubeconfigFile(supervisorUser)))
	if err != nil {
		return err
	}
	config.QPS = -1
	if m.client, err = kube.NewClient(config); err != nil {
		return err
	}
	api, err := discovery.NewDiscoveryClientForConfig(config)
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
	// Only now, as its garbage collector and quotas look for new kinds just twice a minute.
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

// startNetwork makes or adopts the router's namespace, and offers the API server in it.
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

	if err := m.applyClusterManifests(ctx); err != nil {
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
		// Only now, as it looks for its Node just once a second.
		m.run(kubeProxy, m.kubeProxySpec())
		return m.await(ctx, "kube-proxy", m.checkServices)
	})
	return group.Wait()
}
