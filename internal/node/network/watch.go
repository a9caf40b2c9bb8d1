package network

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"paddock.dev/paddock/internal/node/network/policy"
)

// Watch makes the network follow the NetworkPolicies, Namespaces and Pods in mgr's cache. Call it
// once, before mgr starts. Only Pods that the cache holds, or that are attached, can be peers.
func (n *Network) Watch(mgr manager.Manager) error { return n.watch(mgr) }

// source is a kind, and the cache to follow it in.
type source struct {
	informers cache.Informers
	kind      client.Object
}

func (n *Network) watch(mgr manager.Manager, sources ...source) error {
	n.lister.reader = mgr.GetAPIReader()
	for _, kind := range []client.Object{&networkingv1.NetworkPolicy{}, &corev1.Namespace{}, &corev1.Pod{}} {
		sources = append(sources, source{mgr.GetCache(), kind})
	}
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error { return n.follow(ctx, sources) }))
}

func (n *Network) follow(ctx context.Context, sources []source) error {
	handler := toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { n.observe(nil, obj) },
		UpdateFunc: n.observe,
		DeleteFunc: func(obj any) { n.observe(obj, nil) },
	}
	var delivered []toolscache.DoneChecker
	for _, s := range sources {
		informer, err := s.informers.GetInformer(ctx, s.kind, cache.BlockUntilSynced(false))
		if err != nil {
			return fmt.Errorf("watching %T: %w", s.kind, err)
		}
		registration, err := informer.AddEventHandler(handler)
		if err != nil {
			return fmt.Errorf("watching %T: %w", s.kind, err)
		}
		delivered = append(delivered, registration.HasSyncedChecker())
	}
	if !toolscache.WaitFor(ctx, "", delivered...) {
		return nil
	}

	n.mu.Lock()
	defer n.mu.Unlock()
	n.enforcing = true
	n.observed.notify()
	return n.commit()
}

// observe takes one change of an object. Either side is nil if the object did not exist then.
func (n *Network) observe(before, after any) {
	if tombstone, ok := before.(toolscache.DeletedFinalStateUnknown); ok {
		before = tombstone.Obj
	}
	var compiled *policy.Policy
	if np, ok := after.(*networkingv1.NetworkPolicy); ok {
		compiled = policy.Compile(np)
		if err := compiled.Err(); err != nil {
			log.Log.Error(err, "A NetworkPolicy allows nothing")
		}
	}

	n.mu.Lock()
	defer n.mu.Unlock()
	switch old := before.(type) {
	case *corev1.Pod:
		// After a gap in the watch, an update can be to another Pod of the same name.
		if pod, ok := after.(*corev1.Pod); !ok || pod.UID != old.UID {
			delete(n.pods, old.UID)
			n.updatePod(old.UID)
		}
	case *corev1.Namespace:
		n.state.SetNamespace(old.Name, nil)
	case *discoveryv1.EndpointSlice:
		for key := range apiServers(old) {
			n.state.DeletePod(key)
		}
	case *networkingv1.NetworkPolicy:
		if after == nil {
			n.state.DeletePolicy(old.Namespace, old.Name)
			n.setVersion(old.Namespace, old.Name, "")
		}
	}
	switch obj := after.(type) {
	case *corev1.Pod:
		n.pods[obj.UID] = obj
		n.updatePod(obj.UID)
	case *corev1.Namespace:
		n.state.SetNamespace(obj.Name, obj.Labels)
	case *discoveryv1.EndpointSlice:
		for key, server := range apiServers(obj) {
			n.state.SetPod(key, server)
		}
	case *networkingv1.NetworkPolicy:
		n.state.SetPolicy(compiled)
		n.setVersion(obj.Namespace, obj.Name, obj.ResourceVersion)
	}
	_ = n.commit() // A failure is retried, and logged, by repair.
	n.observed.notify()
}

// updatePod tells the state what is now known of a Pod. The caller holds mu.
func (n *Network) updatePod(uid types.UID) {
	cached := n.pods[uid]
	if a := n.attached[uid]; a != nil {
		if a.pod = newest(a.pod, cached); a.pod != nil {
			n.state.SetPod(uid, policy.Local(a.pod, a.addr))
			return
		}
	} else if cached != nil {
		if remote, ok := policy.Remote(cached, n.router.cfg.PodCIDR); ok {
			n.state.SetPod(uid, remote)
			return
		}
	}
	n.state.DeletePod(uid)
}

// newest returns the latest of some versions of a Pod, any of which may be nil.
func newest(versions ...*corev1.Pod) *corev1.Pod {
	var latest *corev1.Pod
	for _, pod := range versions {
		if pod != nil && (latest == nil || !isAfter(latest.ResourceVersion, pod.ResourceVersion)) {
			latest = pod
		}
	}
	return latest
}

// commit brings the kernel up to the state. The caller holds mu.
func (n *Network) commit() error {
	if !n.enforcing {
		return nil
	}
	err := n.table.Sync(n.state)
	if err != nil {
		n.repairing.request()
	}
	return err
}

// repair is commit for the background, which paces its own retries.
func (n *Network) repair() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.table.Sync(n.state)
}
