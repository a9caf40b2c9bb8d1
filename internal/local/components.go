package local

import (
	"fmt"
	"strings"
	"time"

	"paddock.dev/paddock/internal/local/supervisor"
	"paddock.dev/paddock/internal/node/network"
)

// The supervised processes. Each name is also that of a log and of some credentials.
const (
	etcd              = "etcd"
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
	scheduler         = "kube-scheduler"
	kubeProxy         = "kube-proxy"
	coreDNS           = "coredns"
	server            = "paddock-server"
	node              = "paddock-node"
)

const (
	// Only root can reach these sockets, and the kernel checks that at no cost to each write.
	etcdURL     = "unix://etcd.sock"
	etcdPeerURL = "unix://etcd-peer.sock"

	// stopGrace is for the processes that need a graceful shutdown. The rest are killed at once.
	stopGrace = 5 * time.Second
)

// controllers are those that are useful on one machine. Above all the node lifecycle controller
// is left out: it would taint the node and evict its Pods for the time that Paddock was down.
var controllers = []string{
	"clusterrole-aggregation", "cronjob", "daemonset", "deployment", "disruption", "endpointslice",
	"endpointslice-mirroring", "ephemeral-volume", "garbage-collector", "horizontal-pod-autoscaler",
	"job", "namespace", "persistentvolume-binder", "persistentvolume-protection",
	"persistentvolumeclaim-protection", "pod-garbage-collector", "replicaset", "replicationcontroller",
	"resourcequota", "root-ca-certificate-publisher", "serviceaccount", "serviceaccount-token",
	"statefulset", "taint-eviction", "ttl-after-finished",
}

func (m *machine) helper(name string, args ...string) supervisor.Spec {
	return supervisor.Spec{Path: m.install.libexec(name), Args: args}
}

func (m *machine) etcdSpec() supervisor.Spec {
	spec := m.helper(etcd,
		"--data-dir="+etcdDir,
		"--listen-client-urls="+etcdURL,
		"--advertise-client-urls="+etcdURL,
		"--listen-peer-urls="+etcdPeerURL,
		"--initial-advertise-peer-urls="+etcdPeerURL,
		"--initial-cluster=default="+etcdPeerURL,
		// Even a lone member waits for an election at each start.
		"--heartbeat-interval=50",
		"--election-timeout=250",
		"--quota-backend-bytes=8589934592",
		"--enable-grpc-gateway=false",
		"--log-level=warn",
	)
	spec.Grace = stopGrace
	return spec
}

func (m *machine) apiServerSpec() supervisor.Spec {
	return m.helper(apiServer,
		"--etcd-servers="+etcdURL,
		"--bind-address="+m.api.Addr().String(),
		"--advertise-address="+m.api.Addr().String(),
		fmt.Sprint("--secure-port=", m.api.Port()),
		"--tls-cert-file="+certFile(apiServer),
		"--tls-private-key-file="+keyFile(apiServer),
		"--service-cluster-ip-range="+m.Services.String(),
		// Pods come through the relay, whose EndpointSlice is in cluster.yaml.
		"--endpoint-reconciler-type=none",
		// The node lists these for each Pod, and a consistent read through the cache can take 100 ms.
		"--watch-cache-sizes=networkpolicies.networking.k8s.io#0",

		"--anonymous-auth=false",
		"--client-ca-file="+certFile(clusterCA),
		"--token-auth-file="+tokenFile,
		"--service-account-issuer=https://kubernetes.default.svc."+clusterDomain,
		"--service-account-key-file="+serviceAccountKeyFile,
		"--service-account-signing-key-file="+serviceAccountKeyFile,
		"--authorization-mode=Node,RBAC",
		// With externalIPs, a tenant's Service would take the others' traffic to any address.
		"--enable-admission-plugins=NodeRestriction,DenyServiceExternalIPs",
		// These serve the node lifecycle controller, without which a taint would never be lifted.
		"--disable-admission-plugins=TaintNodesByCondition,DefaultTolerationSeconds",

		"--kubelet-certificate-authority="+certFile(clusterCA),
		"--kubelet-client-certificate="+certFile(apiServerNodeClient),
		"--kubelet-client-key="+keyFile(apiServerNodeClient),
		"--kubelet-preferred-address-types=InternalIP",
	)
}

// controlLoopArgs are shared by the controller manager and the scheduler: one of each, with no
// listener and no limit of its own on requests.
func controlLoopArgs(name string, more ...string) []string {
	return append(more, "--kubeconfig="+kubeconfigFile(name), "--leader-elect=false", "--secure-port=0",
		"--kube-api-qps=5000", "--kube-api-burst=10000")
}

func (m *machine) controllerManagerSpec() supervisor.Spec {
	return m.helper(controllerManager, controlLoopArgs(controllerManager,
		"--controllers="+strings.Join(controllers, "-controller,")+"-controller",
		"--use-service-account-credentials",
		"--service-account-private-key-file="+serviceAccountKeyFile,
		"--root-ca-file="+certFile(clusterCA),
		// It would make the default directory on the host.
		"--flex-volume-plugin-dir="+configDir+"/flex-volumes",
	)...)
}

func (m *machine) schedulerSpec() supervisor.Spec {
	return m.helper(scheduler, controlLoopArgs(scheduler)...)
}

func (m *machine) kubeProxySpec() supervisor.Spec {
	spec := m.helper(kubeProxy, append(network.ProxyArgs(m.NodeName, m.router.Gateway()),
		"--kubeconfig="+kubeconfigFile(kubeProxy), "--cluster-cidr="+m.Pods.String())...)
	spec.Within = m.router.Do
	return spec
}

func (m *machine) coreDNSSpec() supervisor.Spec {
	spec := m.helper(coreDNS, "-conf", corefileName)
	spec.Within = m.router.Do
	return spec
}

func (m *machine) serverSpec() supervisor.Spec {
	return supervisor.Spec{Path: string(m.install), Grace: stopGrace, Args: append([]string{
		"server",
		"--kubeconfig=" + kubeconfigFile(server),
		"--listen=" + m.listen.String(),
		"--behind-tls-proxy", // parseListen has checked the address.
		"--sandbox-domain=" + m.domain,
		"--console-url=http://" + m.server.String(), // A browser does not trust our CA.
		"--tls-listen=" + m.serverTLS.String(),
		"--tls-cert=" + certFile(server),
		"--tls-key=" + keyFile(server),
		"--tls-ca=" + certFile(clusterCA),
		"--webhook-address=" + m.serverTLS.String(),
		"--node-ca=" + certFile(clusterCA),
		"--node-client-cert=" + certFile(serverNodeClient),
		"--node-client-key=" + keyFile(serverNodeClient),
		"--pod-metrics",
		"--bucket=" + m.bucket,
	}, m.logFlags...)}
}

func (m *machine) nodeSpec() supervisor.Spec {
	args := []string{
		"node",
		"--kubeconfig=" + kubeconfigFile(node),
		"--name=" + m.NodeName,
		"--data-dir=" + m.dir.join(nodeDir),
		"--listen=" + m.node.String(),
		"--tls-cert=" + certFile(node),
		"--tls-key=" + keyFile(node),
		"--client-ca=" + certFile(nodeClientCA),
		"--pod-cidr=" + m.Pods.String(),
		"--service-cidr=" + m.Services.String(),
		fmt.Sprint("--api-port=", relayPort),
		"--cluster-dns=" + m.router.Gateway().String(),
		"--runtime-dir=" + m.install.libexec(runtimeDir),
		"--checkpoint-interval=" + m.checkpointInterval,
		"--bucket=" + m.bucket,
	}
	for _, image := range m.images {
		args = append(args, "--import="+image)
	}
	return supervisor.Spec{Path: string(m.install), Args: append(args, m.logFlags...), Grace: stopGrace}
}
