package network

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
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
	return r.fitHost(ctx)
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
		closeIptables(ctx, cfg.hostName()),
		returnForwarding(),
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
