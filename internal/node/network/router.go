package network

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/vishvananda/netlink"
)

// Router is a handle on a node's router namespace.
type Router struct {
	cfg Config
	ns  *os.File
	mtu int
}

// Setup makes the router and joins it to the host, or completes and opens the one that is there.
// It disturbs no traffic.
func Setup(ctx context.Context, cfg Config) (*Router, error) {
	err := cfg.validate()
	if err != nil {
		return nil, err
	}
	if cfg.Dir, err = filepath.Abs(cfg.Dir); err != nil {
		return nil, err
	}
	lock, err := lockHost()
	if err != nil {
		return nil, err
	}
	defer lock.Close()

	if err := checkHost(cfg); err != nil {
		return nil, err
	}
	if !isPinned(cfg.pin()) {
		if err := makeRouter(cfg); err != nil {
			return nil, fmt.Errorf("making the router namespace: %w", err)
		}
	}
	r := &Router{cfg: cfg}
	if r.ns, err = os.Open(cfg.pin()); err != nil {
		return nil, err
	}
	if err := r.configure(ctx); err != nil {
		r.Close()
		return nil, fmt.Errorf("setting up the Pod network: %w", err)
	}
	return r, nil
}

func makeRouter(cfg Config) error {
	// An uplink may still lead to a router whose mount was lost.
	if err := deleteLink(cfg.hostName()); err != nil {
		return err
	}
	if err := os.MkdirAll(cfg.Dir, 0o700); err != nil {
		return err
	}
	return pinNew(cfg.pin())
}

// configure puts the rules in place before the links that they guard.
func (r *Router) configure(ctx context.Context) error {
	err := r.Do(func() error {
		return errors.Join(
			nft(ctx, "router.nft", r.cfg.ruleValues()),
			disableIPv6("default"),
			sysctl("ipv4/ip_forward", "1"),
			sysctl("ipv4/icmp_ratemask", "0"), // Every denial is answered.
			sysctl("ipv4/conf/all/send_redirects", "0"),
			sysctl("ipv4/conf/default/send_redirects", "0"),
		)
	})
	if err != nil {
		return err
	}
	if err := nft(ctx, "host.nft", r.cfg.ruleValues()); err != nil {
		return err
	}
	if err := r.connectUplink(); err != nil {
		return err
	}
	return r.syncHostAddresses(ctx)
}

// Teardown removes all that Setup made, or any part of it. Of cfg it needs only Dir.
func Teardown(ctx context.Context, cfg Config) error {
	var err error
	if cfg.Dir, err = filepath.Abs(cfg.Dir); err != nil {
		return err
	}
	lock, err := lockHost()
	if err != nil {
		return err
	}
	defer lock.Close()

	if err := deleteLink(cfg.hostName()); err != nil {
		return err // The rules stay while there is a link to guard.
	}
	return errors.Join(
		allowInIptables(ctx, cfg.hostName(), false),
		restoreForwarding(),
		deleteTable(cfg.hostName()),
		unpin(cfg.pin()),
	)
}

// Gateway returns the router's address, which is every Pod's next hop.
func (r *Router) Gateway() netip.Addr { return r.cfg.gateway() }

// Do runs f on a thread inside the router. Sockets that f opens and processes that it starts stay
// there; goroutines that it starts are outside.
func (r *Router) Do(f func() error) error { return inNamespace(r.ns, f) }

// Close releases the handle. The router stays until Teardown.
func (r *Router) Close() error { return r.ns.Close() }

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

// Try reports whether the kernel takes a node's rules and links. It leaves nothing behind, since it
// works in a namespace that it then drops.
func Try(ctx context.Context) error {
	values := Config{PodCIDR: netip.MustParsePrefix("10.0.0.0/24"), ServiceCIDR: netip.MustParsePrefix("10.0.1.0/24"), APIPort: 443}.ruleValues()
	return inNewNamespace(func() error {
		for _, file := range []string{"router.nft", "host.nft"} {
			if err := nft(ctx, file, values); err != nil {
				return err
			}
		}
		if err := netlink.LinkAdd(&netlink.Veth{Name: "near", PeerName: "far"}); err != nil {
			return fmt.Errorf("making a veth link: %w", err)
		}
		return nil
	})
}

// CheckAddresses returns the error that Setup would give for addresses that the host uses.
func CheckAddresses(cfg Config) (err error) {
	if cfg.Dir, err = filepath.Abs(cfg.Dir); err != nil {
		return err
	}
	return checkHost(cfg)
}
