package network

import "net/netip"

// ProxyArgs are the arguments of a kube-proxy that runs in a router, for the Node of that name.
func ProxyArgs(node string, gateway netip.Addr) []string {
	return []string{
		"--hostname-override=" + node,
		"--proxy-mode=nftables",
		"--bind-address=" + gateway.String(),
		"--nodeport-addresses=" + netip.PrefixFrom(gateway, gateway.BitLen()).String(),
		// No flag turns these off, and only root reaches the router's loopback.
		"--healthz-bind-address=127.0.0.1:10256",
		"--metrics-bind-address=127.0.0.1:10249",
		// Zero leaves each of the kernel's settings alone.
		"--conntrack-max-per-core=0",
		"--conntrack-tcp-timeout-established=0",
		"--conntrack-tcp-timeout-close-wait=0",
		"--oom-score-adj=0",
	}
}
