package client

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	repairmanv1 "paddock.dev/paddock/api/repairman/v1"
)

// staticMapper lists every kind that a Client or the CLI uses, which saves a round of discovery.
func staticMapper() meta.RESTMapper {
	mapper := meta.NewDefaultRESTMapper(nil)
	add := func(gv schema.GroupVersion, kind, resource string) {
		mapper.AddSpecific(gv.WithKind(kind), gv.WithResource(resource), gv.WithResource(resource), meta.RESTScopeNamespace)
	}
	add(corev1.SchemeGroupVersion, "Pod", "pods")
	add(corev1.SchemeGroupVersion, "ServiceAccount", "serviceaccounts")
	add(networkingv1.SchemeGroupVersion, "NetworkPolicy", "networkpolicies")
	add(agentsv1.GroupVersion, "Sandbox", "sandboxes")
	add(extv1.GroupVersion, "SandboxClaim", "sandboxclaims")
	add(extv1.GroupVersion, "SandboxTemplate", "sandboxtemplates")
	add(extv1.GroupVersion, "SandboxWarmPool", "sandboxwarmpools")
	add(paddockv1.GroupVersion, "APIKey", "apikeys")
	add(paddockv1.GroupVersion, "SandboxSnapshot", "sandboxsnapshots")
	addClusterWide := func(gv schema.GroupVersion, kind, resource string) {
		mapper.AddSpecific(gv.WithKind(kind), gv.WithResource(resource), gv.WithResource(resource), meta.RESTScopeRoot)
	}
	addClusterWide(corev1.SchemeGroupVersion, "Node", "nodes")
	addClusterWide(repairmanv1.GroupVersion, "MaintenanceRequest", "maintenancerequests")
	return mapper
}

// liveReads writes through one client, and reads through another that has no cache.
type liveReads struct {
	client.Client
	live client.WithWatch
}

func (c liveReads) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return c.live.Get(ctx, key, obj, opts...)
}

func (c liveReads) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return c.live.List(ctx, list, opts...)
}

func (c liveReads) Watch(ctx context.Context, list client.ObjectList, opts ...client.ListOption) (watch.Interface, error) {
	return c.live.Watch(ctx, list, opts...)
}

// read gets an object from the cache if there is one, and otherwise, or if that lacks it, from the API server.
func (c *Client) read(ctx context.Context, key client.ObjectKey, obj client.Object) error {
	if c.informers != nil && c.cached.Get(ctx, key, obj) == nil {
		return nil
	}
	return c.kube.Get(ctx, key, obj)
}

// NotInternal is a label selector for the Sandboxes of which IsInternal is false.
const NotInternal = "!" + agentsv1.SandboxWarmPoolLabel + ",!" + paddockv1.VolumeHelperLabel + ",!" + paddockv1.BuildTemplateLabel

// IsInternal reports whether Paddock keeps a Sandbox for itself: for a pool, a volume or a build.
func IsInternal(sb *agentsv1.Sandbox) bool {
	return cmp.Or(sb.Labels[agentsv1.SandboxWarmPoolLabel], sb.Labels[paddockv1.VolumeHelperLabel], sb.Labels[paddockv1.BuildTemplateLabel]) != ""
}
