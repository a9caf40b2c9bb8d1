package harness

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"

	"github.com/vishvananda/netlink"
)

// checkIsolated fails if this network namespace has a way to the rest of the world.
func checkIsolated() error {
	routes, err := netlink.RouteListFiltered(netlink.FAMILY_ALL, &netlink.Route{}, netlink.RT_FILTER_TABLE)
	if err != nil {
		return fmt.Errorf("listing routes: %w", err)
	}
	for _, route := range routes {
		if route.Dst == nil || route.Dst.IP.IsUnspecified() {
			return errors.New("this network namespace has a default route: run the command through hack/isolated")
		}
	}
	links, err := netlink.LinkList()
	if err != nil {
		return fmt.Errorf("listing links: %w", err)
	}
	for _, link := range links {
		if attrs := link.Attrs(); link.Type() == "device" && attrs.Flags&net.FlagLoopback == 0 {
			return fmt.Errorf("this network namespace has the device %s: run the command through hack/isolated", attrs.Name)
		}
	}
	return nil
}

// freePortPair finds a free port with a free successor, as the server needs. They lie below the
// kernel's ephemeral range, so that nothing takes them while Paddock is stopped.
func freePortPair() (string, error) {
	const first, pairs, attempts = 20000, 5000, 100
	var err error
	for range attempts {
		port := first + 2*rand.IntN(pairs)
		if err = errors.Join(checkFree(port), checkFree(port+1)); err == nil {
			return loopback(port), nil
		}
	}
	return "", fmt.Errorf("finding free ports: %w", err)
}

func checkFree(port int) error {
	listener, err := net.Listen("tcp", loopback(port))
	if err != nil {
		return err
	}
	return listener.Close()
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }
