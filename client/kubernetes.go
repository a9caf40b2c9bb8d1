package client

import (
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
