package node

import (
	"context"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"paddock.dev/paddock/internal/node/network"
)

// Host describes a machine that the node shares with a kubelet. There the operator makes the Node.
type Host struct {
	// SharePercent is how much of the machine the node offers.
	SharePercent int64
	// KubeletVersion is the kubelet's, which tools that check a cluster's skew expect of every node.
	KubeletVersion string
	// ClusterCIDR holds the Pod CIDRs of all Paddock nodes.
	ClusterCIDR netip.Prefix
	// Cluster may read all Pods and Nodes, which the node's own identity may not.
	Cluster *rest.Config
	// UserCAFile signs the cluster's users, the API server among them. The API server is asked
	// whether one may reach into Pods.
	UserCAFile string
}

// fit changes the description of a whole machine to that of a node beside a kubelet.
func (h *Host) fit(node *corev1.Node) {
	// The DaemonSets that tolerate every taint select on this label, and would wait for ever here.
	delete(node.Labels, corev1.LabelOSStable)
	node.Spec = corev1.NodeSpec{}
	node.Status.NodeInfo.KubeletVersion = h.KubeletVersion
	whole := node.Status.Capacity
	node.Status.Allocatable = corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewMilliQuantity(whole.Cpu().MilliValue()*h.SharePercent/100, resource.DecimalSI),
		corev1.ResourceMemory:           *resource.NewQuantity(whole.Memory().Value()*h.SharePercent/100, resource.BinarySI),
		corev1.ResourceEphemeralStorage: *resource.NewQuantity(whole.StorageEphemeral().Value()*h.SharePercent/100, resource.BinarySI),
		corev1.ResourcePods:             *whole.Pods(),
	}
}

// Network returns the configuration of the node's network.
func (cfg Config) Network() network.Config {
	c := network.Config{Dir: cfg.path(networkDir), PodCIDR: cfg.PodCIDR, ServiceCIDR: cfg.ServiceCIDR, APIPort: cfg.APIPort}
	if cfg.Host != nil {
		c.ClusterCIDR = cfg.Host.ClusterCIDR
	}
	return c
}

func (cfg Config) watchNetwork(mgr manager.Manager, n *network.Network) error {
	if cfg.Host == nil {
		return n.Watch(mgr)
	}
	return n.Join(mgr, cfg.Host.Cluster, cfg.Name)
}

// Leave is Stop for a node beside a kubelet. It also gives the host back its network.
func Leave(ctx context.Context, dataDir string) error {
	if err := Stop(ctx, dataDir); err != nil {
		return err // The rules stay while a sandbox may.
	}
	return network.Leave(ctx, Config{DataDir: dataDir}.Network())
}
