package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"strings"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// syncHostAddresses brings up to date all that depends on the host's addresses. The caller holds the host lock.
func (r *Router) syncHostAddresses(ctx context.Context) error {
	addrs, err := consistent(func() ([]netlink.Addr, error) { return netlink.AddrList(nil, netlink.FAMILY_V4) })
	if err != nil {
		return fmt.Errorf("listing the host's addresses: %w", err)
	}
	var ips []net.IP
	for _, addr := range addrs {
		ips = append(ips, addr.IP)
	}
	// The router first: the host refuses Pods at a new address until the router guards it.
	err = r.Do(func() error { return nft(ctx, "addresses.nft", map[string]any{"Table": routerTable, "Addrs": ips}) })
	if err != nil {
		return err
	}
	return errors.Join(
		nft(ctx, "addresses.nft", map[string]any{"Table": r.cfg.hostName(), "Addrs": ips}),
		enableForwarding(ctx, addrs),
		allowInIptables(ctx, r.cfg.hostName(), true),
	)
}

// subscribeToHost returns a socket that has a message whenever the host's addresses change.
func subscribeToHost() (*nl.NetlinkSocket, error) {
	return nl.Subscribe(unix.NETLINK_ROUTE, unix.RTNLGRP_IPV4_IFADDR)
}

// followHost calls syncHostAddresses after each message on changes, which it closes when ctx ends.
func (r *Router) followHost(ctx context.Context, changes *nl.NetlinkSocket) {
	context.AfterFunc(ctx, changes.Close)
	for {
		// What a message says does not matter, nor does an error that some were lost.
		_, _, _ = changes.Receive()
		if ctx.Err() != nil {
			return
		}
		if err := r.resyncHostAddresses(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Following the host's addresses")
		}
	}
}

func (r *Router) resyncHostAddresses(ctx context.Context) error {
	lock, err := lockHost()
	if err != nil {
		return err
	}
	defer lock.Close()
	if !isPinned(r.cfg.pin()) {
		return nil // The change was Teardown's.
	}
	return r.syncHostAddresses(ctx)
}

// allowInIptables lets Pods through the FORWARD chain of iptables, where Docker and ufw drop by
// default, or undoes that. No rule in a table of our own can overrule that chain, and ours still
// refuse what they do.
func allowInIptables(ctx context.Context, uplink string, allow bool) error {
	chain, err := iptables(ctx, "-S FORWARD")
	if err != nil || allow && chain == "-P FORWARD ACCEPT" {
		return ignore(err, exec.ErrNotFound)
	}
	for _, rule := range []string{"FORWARD -i " + uplink + " -j ACCEPT", "FORWARD -o " + uplink + " -j ACCEPT"} {
		if present := strings.Contains(chain, rule); allow && !present {
			_, err = iptables(ctx, "-I "+rule)
		} else if !allow && present {
			_, err = iptables(ctx, "-D "+rule)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func iptables(ctx context.Context, args string) (string, error) {
	return run(ctx, nil, "iptables", strings.Fields("--wait "+args)...)
}
