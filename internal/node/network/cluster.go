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
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/node/network/policy"
)

// Join is Watch for a node among others. With credentials that may read the whole cluster, it also
// follows the Pods of other nodes, the routes to them, and the addresses of the API server.
func (n *Network) Join(mgr manager.Manager, cluster *rest.Config, node string) error {
	// A Pod that is not bound yet may come here, and must not then seem to be deleted.
	elsewhere := fields.AndSelectors(fields.OneTermNotEqualSelector("spec.nodeName", node), fields.OneTermNotEqualSelector("spec.nodeName", ""))
	others, err := cache.New(cluster, cache.Options{
		NewInformer: kube.NewInformer,
		Scheme:      mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), DefaultTransform: cache.TransformStripManagedFields(),
		ByObject: map[client.Object]cache.ByObject{
			&corev1.Pod{}:  {Field: elsewhere, Transform: keepPeer},
			&corev1.Node{}: {Label: labels.SelectorFromSet(labels.Set{paddock.NodeLabel: "true"})},
			&discoveryv1.EndpointSlice{}: {Field: fields.SelectorFromSet(fields.Set{
				"metadata.namespace": corev1.NamespaceDefault, "metadata.name": "kubernetes",
			})},
		},
	})
	if err != nil {
		return err
	}
	return errors.Join(
		mgr.Add(others),
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error { return n.router.followNodes(ctx, others) })),
		n.watch(mgr, source{others, &corev1.Pod{}}, source{others, &discoveryv1.EndpointSlice{}}),
	)
}

// keepPeer drops all of a Pod that policy does not read.
func keepPeer(obj any) (any, error) {
	pod, ok := obj.(*corev1.Pod)
	if !ok {
		return obj, nil
	}
	return &corev1.Pod{
		Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion, Labels: pod.Labels,
		Spec: corev1.PodSpec{
			HostNetwork: pod.Spec.HostNetwork,
			Containers:  []corev1.Container{{Ports: policy.Local(pod, netip.Addr{}).Ports}},
		},
		Status: corev1.PodStatus{Phase: pod.Status.Phase, PodIPs: pod.Status.PodIPs},
	}, nil
}

// apiServers returns the endpoints of the Service "kubernetes", under keys that no Pod has.
func apiServers(slice *discoveryv1.EndpointSlice) map[types.UID]policy.Pod {
	servers := map[types.UID]policy.Pod{}
	for _, endpoint := range slice.Endpoints {
		for _, port := range slice.Ports {
			if addr, err := netip.ParseAddr(endpoint.Addresses[0]); err == nil && addr.Is4() && port.Port != nil {
				servers[types.UID(fmt.Sprint(addr, ":", *port.Port))] = policy.APIServer(addr, *port.Port)
			}
		}
	}
	return servers
}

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
