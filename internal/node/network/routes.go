package network

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
)

const (
	// routeProtocol marks the host's routes to other nodes as Paddock's. No routing daemon has it.
	routeProtocol = 112
	// routeCheck is how soon routes come back that went with a link.
	routeCheck = time.Minute
)

// followNodes keeps a route on the host to the Pods of each other node, until ctx ends.
func (r *Router) followNodes(ctx context.Context, nodes cache.Cache) error {
	informer, err := nodes.GetInformer(ctx, &corev1.Node{}, cache.BlockUntilSynced(false))
	if err != nil {
		return err
	}
	routing := newTrigger()
	changed := func(any) { routing.request() }
	_, err = informer.AddEventHandlerWithResyncPeriod(toolscache.ResourceEventHandlerFuncs{
		AddFunc: changed, UpdateFunc: func(_, node any) { changed(node) }, DeleteFunc: changed,
	}, routeCheck)
	if err != nil {
		return err
	}
	routing.serve(ctx, "Routing to other nodes", func() error {
		var list corev1.NodeList
		if err := nodes.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
			return err
		}
		// A node on another subnet is no fault to retry each second: the network may route for it.
		if err := syncRoutes(r.cfg.nextHops(list.Items)); err != nil {
			log.FromContext(ctx).Info("Some nodes have no direct route", "err", err)
		}
		return nil
	})
	return nil
}

// nextHops maps the Pod CIDR of each other node to the address of its host.
func (c Config) nextHops(nodes []corev1.Node) map[netip.Prefix]netip.Addr {
	hops := map[netip.Prefix]netip.Addr{}
	for i := range nodes {
		cidr, err := netip.ParsePrefix(nodes[i].Annotations[paddock.PodCIDRAnnotation])
		if err != nil || !c.ClusterCIDR.Contains(cidr.Addr()) || cidr.Overlaps(c.PodCIDR) {
			continue
		}
		for _, a := range nodes[i].Status.Addresses {
			if addr, err := netip.ParseAddr(a.Address); err == nil && addr.Is4() && a.Type == corev1.NodeInternalIP {
				hops[cidr] = addr
			}
		}
	}
	return hops
}

// syncRoutes makes hops the host's only routes to other nodes. It empties hops of those it had.
func syncRoutes(hops map[netip.Prefix]netip.Addr) error {
	routes, err := consistent(func() ([]netlink.Route, error) {
		return netlink.RouteListFiltered(netlink.FAMILY_V4, &netlink.Route{Protocol: routeProtocol}, netlink.RT_FILTER_PROTOCOL)
	})
	for _, route := range routes {
		if dst, _ := netipx.FromStdIPNet(route.Dst); route.Gw.Equal(hops[dst].AsSlice()) {
			delete(hops, dst)
		} else {
			err = errors.Join(err, netlink.RouteDel(&route))
		}
	}
	for dst, hop := range hops {
		if failed := netlink.RouteAdd(&netlink.Route{Dst: netipx.PrefixIPNet(dst), Gw: hop.AsSlice(), Protocol: routeProtocol}); failed != nil {
			err = errors.Join(err, fmt.Errorf("routing %s to %s: %w", dst, hop, failed))
		}
	}
	return err
}

// Leave is Teardown for a node among others. It also removes the routes to those.
func Leave(ctx context.Context, cfg Config) error {
	return errors.Join(syncRoutes(nil), Teardown(ctx, cfg))
}
