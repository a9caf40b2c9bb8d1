// Package hosted runs a Paddock node in a DaemonSet's Pod, on a host that has a kubelet. It finds
// out who the node is, gets its certificates, and runs kube-proxy beside it.
package hosted

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/dataformat"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/node"
)

// Config is what the DaemonSet says. In Node, Kube has the Pod's own credentials.
type Config struct {
	Node node.Config
	Host node.Host
	// HostName is that of the kubelet's Node.
	HostName string
	// Address is the host's. The node listens at Port, and for probes on loopback at the next.
	Address netip.Addr
	Port    uint16
	// KeyDir takes the node's keys, which last as long as one Run.
	KeyDir string
}

// Run serves until ctx ends or its certificates are due. The kubelet then starts it again, and it
// adopts the sandboxes.
func Run(ctx context.Context, cfg Config) error {
	if err := dataformat.Claim(cfg.Node.DataDir); err != nil {
		return err
	}
	c, err := kube.NewClient(cfg.Node.Kube)
	if err != nil {
		return err
	}
	self, err := cfg.discover(ctx, c)
	if err != nil {
		return err
	}
	renewal, err := cfg.requestCertificates(ctx)
	if err != nil {
		return fmt.Errorf("getting the certificates of node %s: %w", self.Name, err)
	}
	if err := errors.Join(leaveCgroup(), forgetOtherCIDR(ctx, cfg.Node)); err != nil {
		return err
	}

	schedulable := make(chan struct{})
	cfg.Node.ProbeListen, cfg.Node.Schedulable = fmt.Sprint("127.0.0.1:", cfg.Port+1), schedulable
	serving, cancel := context.WithDeadline(ctx, renewal)
	defer cancel()
	group, running := errgroup.WithContext(serving)
	group.Go(func() error { return node.Run(running, cfg.Node) })
	group.Go(func() error { return cfg.runProxy(running) })
	group.Go(func() error { return awaitSchedulable(running, c, self, schedulable) })
	group.Go(func() error {
		if err := kube.WaitGone(running, c, self); err != nil {
			return err
		}
		return fmt.Errorf("node %s was deleted", self.Name)
	})
	if err := group.Wait(); serving.Err() == nil {
		return err
	}
	return nil
}

// discover completes the configuration from the cluster, and returns the Node that the operator made.
func (cfg *Config) discover(ctx context.Context, c client.Client) (self *corev1.Node, err error) {
	n := &cfg.Node
	n.Name, n.Listen, n.Host = paddock.HostedNodeName(cfg.HostName), netip.AddrPortFrom(cfg.Address, cfg.Port).String(), &cfg.Host
	if n.RuntimeDir, err = libexec("runtime"); err != nil {
		return nil, err
	}
	n.Imports = []string{filepath.Join(n.RuntimeDir, "..", "base-image.tar")}

	log.FromContext(ctx).Info("Waiting for the operator to make the Node", "node", n.Name)
	err = wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		self, err = kube.Find[corev1.Node](ctx, c, "", n.Name)
		return self != nil, err
	})
	if err != nil {
		return nil, fmt.Errorf("waiting for the operator to make node %s, for which spec.node.podCIDR needs room: %w", n.Name, err)
	}
	if n.PodCIDR, err = netip.ParsePrefix(self.Annotations[paddock.PodCIDRAnnotation]); err != nil {
		return nil, fmt.Errorf("node %s exists, and is not Paddock's: %w", n.Name, err)
	}
	var host corev1.Node
	if err := c.Get(ctx, client.ObjectKey{Name: cfg.HostName}, &host); err != nil {
		return nil, err
	}
	cfg.Host.KubeletVersion, cfg.Host.Cluster = host.Status.NodeInfo.KubeletVersion, n.Kube
	if !n.DNS.Server.IsValid() {
		var dns corev1.Service
		if err := c.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "kube-dns"}, &dns); err != nil {
			return nil, fmt.Errorf("finding the cluster's DNS, as the Installation has no spec.clusterDNS: %w", err)
		}
		n.DNS.Server, err = netip.ParseAddr(dns.Spec.ClusterIP)
	}
	return self, err
}

func libexec(name string) (string, error) {
	self, err := os.Executable()
	return filepath.Join(filepath.Dir(self), "libexec", name), err
}

// awaitSchedulable closes schedulable once this daemon has adopted the node's sandboxes and the
// scheduler can use the node. before is the Node as an earlier daemon left it.
func awaitSchedulable(ctx context.Context, c client.WithWatch, before *corev1.Node, schedulable chan<- struct{}) error {
	_, err := kube.Wait(ctx, c, before, func(node *corev1.Node) (bool, error) { return isServing(node, before), nil })
	if err == nil {
		close(schedulable)
	}
	return err
}

func isServing(node, before *corev1.Node) bool {
	heartbeat := func(node *corev1.Node) int64 {
		for _, c := range node.Status.Conditions {
			if c.Type == corev1.NodeReady {
				return c.LastHeartbeatTime.Unix()
			}
		}
		return 0
	}
	return kube.NodeReady(node) && heartbeat(node) != heartbeat(before) && !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return t.Key == corev1.TaintNodeNotReady || t.Key == corev1.TaintNodeUnreachable
	})
}
