package network

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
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
