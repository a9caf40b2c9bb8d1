// Package tree is "paddock tree": what a claim or a composite is made of, and what it waits for.
package tree

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"sigs.k8s.io/controller-runtime/pkg/client"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
	"paddock.dev/paddock/internal/compose/engine"
	"paddock.dev/paddock/internal/compose/xrd"
	"paddock.dev/paddock/internal/kube"
)

// Node is an object, or the place of one that is missing.
type Node struct {
	xrd.Ref
	// Resource is the name of the template that it comes from.
	Resource string
	// Ready is True, False, or empty if that is not known.
	Ready    metav1.ConditionStatus
	Status   string
	Children []*Node
}

type walker struct {
	client.Reader
	// seen breaks reference cycles.
	seen map[types.UID]bool
}

func (c walker) walk(ctx context.Context, obj *unstructured.Unstructured) *Node {
	node := describe(obj)
	if c.seen[obj.GetUID()] {
		return node
	}
	c.seen[obj.GetUID()] = true
	if ref := xrd.ResourceRef(obj); ref.Name != "" {
		_, child := c.fetch(ctx, ref, func(composite *unstructured.Unstructured) bool { return xrd.ClaimRef(composite).Same(node.Ref) })
		node.Children = []*Node{child}
		return node
	}
	xr, readable := xrd.Guess(obj), true
	var observed []*unstructured.Unstructured
	nodes := map[*unstructured.Unstructured]*Node{}
	for _, ref := range xr.ResourceRefs() {
		part, child := c.fetch(ctx, ref, func(part *unstructured.Unstructured) bool { return metav1.IsControlledBy(part, obj) })
		observed, nodes[part], node.Children = append(observed, part), child, append(node.Children, child)
		readable = readable && (part != nil || child.Ready != "")
	}
	if readable && obj.GetDeletionTimestamp() == nil {
		if out := renderRevision(ctx, c, xr, observed); out != nil {
			node.Children = judged(out, nodes)
		}
	}
	return node
}

func describe(obj *unstructured.Unstructured) *Node {
	node := &Node{Ref: xrd.RefTo(obj), Resource: obj.GetAnnotations()[xpv1.AnnotationResourceName]}
	conditions := xrd.Conditions(obj)
	if ready := meta.FindStatusCondition(conditions, xpv1.TypeReady); ready != nil {
		node.Ready, node.Status = ready.Status, cmp.Or(ready.Message, ready.Reason)
	}
	if synced := meta.FindStatusCondition(conditions, xpv1.TypeSynced); synced != nil && synced.Message != "" {
		node.Status = synced.Message
	}
	if obj.GetDeletionTimestamp() != nil {
		node.Ready, node.Status = metav1.ConditionFalse, "being deleted, and held by "+strings.Join(obj.GetFinalizers(), ", ")
	}
	return node
}

func (c walker) fetch(ctx context.Context, ref xrd.Ref, belongs func(*unstructured.Unstructured) bool) (*unstructured.Unstructured, *Node) {
	missing := &Node{Ref: ref, Ready: metav1.ConditionFalse, Status: "not created yet"}
	if ref.Name == "" {
		return nil, missing
	}
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(ref.GVK())
	switch err := c.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, obj); {
	case apierrors.IsNotFound(err):
	case apierrors.IsForbidden(err):
		missing.Ready, missing.Status = "", "you may not read it"
	case err != nil:
		missing.Ready, missing.Status = "", err.Error()
	case !belongs(obj):
		missing.Status = "belongs to something else"
	default:
		return obj, c.walk(ctx, obj)
	}
	return nil, missing
}

// renderRevision runs the composite's revision, whose readiness checks say more than conditions do.
// It returns nil if that cannot be done, as for a caller who may not read revisions.
func renderRevision(ctx context.Context, c client.Reader, xr xrd.Composite, observed []*unstructured.Unstructured) *engine.Output {
	var revision xpv1.CompositionRevision
	var configs xpv1.EnvironmentConfigList
	name := xr.Injected("compositionRevisionRef", "name").Text(xr.Object)
	if name == "" || c.Get(ctx, client.ObjectKey{Name: name}, &revision) != nil || c.List(ctx, &configs) != nil {
		return nil
	}
	program, err := engine.Compile(&revision.Spec.CompositionSpec)
	if err != nil {
		return nil
	}
	out, _ := program.Render(engine.Input{ // The composite's own conditions have the error.
		Composite: xr, Observed: observed, EnvironmentConfigs: configs.Items,
		Secret: func(types.NamespacedName) (*corev1.Secret, error) { return nil, nil },
		Scope:  func(schema.GroupVersionKind) xpv1.Scope { return "" },
	})
	return out
}

func judged(out *engine.Output, nodes map[*unstructured.Unstructured]*Node) (children []*Node) {
	for _, r := range out.Resources {
		node := &Node{Ref: r.Ref()}
		if r.Observed != nil {
			node = nodes[r.Observed]
		}
		node.Resource = r.Name
		switch {
		case r.Waiting == "" && node.Ready != metav1.ConditionTrue:
			node.Ready, node.Status = metav1.ConditionTrue, ""
		case r.Waiting != "":
			node.Ready, node.Status = metav1.ConditionFalse, r.Waiting
		}
		children = append(children, node)
	}
	for _, obj := range out.Obsolete {
		children = append(children, nodes[obj])
	}
	return children
}

// Find returns the tree below an object, whose kind is spelled in any of kubectl's ways.
// What the caller may not read is shown as such.
func Find(ctx context.Context, cfg *rest.Config, kind string, key client.ObjectKey) (*Node, error) {
	served, err := discovery.NewDiscoveryClientForConfig(cfg)
	if err != nil {
		return nil, err
	}
	cached := memory.NewMemCacheClient(served)
	mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(cached), cached, nil)
	gvk, err := mapper.KindFor(schema.ParseGroupResource(strings.ToLower(kind)).WithVersion(""))
	if meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("the cluster has no kind %q", kind)
	} else if err != nil {
		return nil, err
	}
	c, err := client.New(cfg, client.Options{Scheme: kube.Scheme, Mapper: mapper})
	if err != nil {
		return nil, err
	}
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(gvk)
	if err := c.Get(ctx, key, obj); err != nil {
		return nil, err
	}
	return walker{c, map[types.UID]bool{}}.walk(ctx, obj), nil
}
