package network

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/google/nftables"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// forwardingTable guards and records the links on which forwarding was off. A record in the kernel
// is seen by every Paddock, survives a crash, and ends with the settings that it describes.
const forwardingTable = "paddock-forwarding"

func forwardingKey(link string) string { return "ipv4/conf/" + link + "/forwarding" }

func forwards(link string) bool {
	value, err := os.ReadFile("/proc/sys/net/" + forwardingKey(link))
	return err == nil && strings.TrimSpace(string(value)) != "0"
}

// enableForwarding lets replies to Pods in on the links that have addrs. It goes link by link,
// because a write to ip_forward resets other settings too.
func enableForwarding(ctx context.Context, addrs []netlink.Addr) error {
	if forwards("all") {
		return nil
	}
	links, err := net.Interfaces()
	if err != nil {
		return err
	}
	links = slices.DeleteFunc(links, func(link net.Interface) bool {
		addressed := slices.ContainsFunc(addrs, func(a netlink.Addr) bool { return a.LinkIndex == link.Index })
		return !addressed || link.Index == loopbackIndex || forwards(link.Name)
	})
	if len(links) == 0 {
		return nil
	}
	if err := nft(ctx, "forwarding.nft", map[string]any{"Table": forwardingTable, "Links": links}); err != nil {
		return err
	}
	for _, link := range links {
		if err := sysctl(forwardingKey(link.Name), "1"); err != nil {
			return err
		}
	}
	return nil
}

// restoreForwarding undoes enableForwarding once the last Paddock has left the host.
func restoreForwarding() error {
	links, err := net.Interfaces()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(links, func(link net.Interface) bool { return strings.HasPrefix(link.Name, hostLinkPrefix) }) {
		return nil
	}
	var conn nftables.Conn
	table, err := conn.ListTableOfFamily(forwardingTable, nftables.TableFamilyIPv4)
	if err != nil {
		return ignore(err, unix.ENOENT)
	}
	borrowed, err := conn.GetSetElements(&nftables.Set{Table: table, Name: "borrowed"})
	if err != nil {
		return fmt.Errorf("reading nftables table %s: %w", forwardingTable, err)
	}
	// Whoever has since turned forwarding on for the whole host relies on it.
	if !forwards("all") {
		for _, link := range links {
			isLink := func(e nftables.SetElement) bool { return int(binary.NativeEndian.Uint32(e.Key)) == link.Index }
			if slices.ContainsFunc(borrowed, isLink) {
				if err := sysctl(forwardingKey(link.Name), "0"); err != nil {
					return err
				}
			}
		}
	}
	return deleteTable(forwardingTable)
}
