// Package placement decides which nodes sandboxes and snapshots may go to.
package placement

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

// Nodes are the Paddock nodes of a cluster. They may be a cache's own, and must not be changed.
type Nodes []corev1.Node

// ListNodes reads the Paddock nodes, best from a cache.
func ListNodes(ctx context.Context, r client.Reader) (Nodes, error) {
	var list corev1.NodeList
	if err := r.List(ctx, &list, client.MatchingLabels{paddockv1.NodeLabel: "true"}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	return list.Items, nil
}

// Open names, in order, the nodes that are Ready and not cordoned, leaving one out.
func (nodes Nodes) Open(except string) (names []string) {
	for i := range nodes {
		if node := &nodes[i]; node.Name != except && kube.NodeReady(node) && !node.Spec.Unschedulable {
			names = append(names, node.Name)
		}
	}
	slices.Sort(names)
	return names
}

// Has reports whether the node exists.
func (nodes Nodes) Has(name string) bool {
	return slices.ContainsFunc(nodes, func(node corev1.Node) bool { return node.Name == name })
}

// Refusal says why no move from one node to another, or to AnyOtherNode, can work, or is "".
// Whether there is room is for the scheduler to say.
func (nodes Nodes) Refusal(from, to string) string {
	switch open := nodes.Open(from); {
	case to == paddockv1.AnyOtherNode && len(open) == 0:
		return "no other Paddock node is Ready and uncordoned"
	case to == paddockv1.AnyOtherNode, slices.Contains(open, to):
		return ""
	case to == from:
		return fmt.Sprintf("it is already on node %q", to)
	case nodes.Has(to):
		return fmt.Sprintf("node %q is cordoned or not Ready", to)
	}
	return fmt.Sprintf("there is no Paddock node named %q", to)
}

// Holder names the best node for work on a captured snapshot's files, or is "" if none is left.
func (nodes Nodes) Holder(snap *paddockv1.SandboxSnapshot) string {
	holders := slices.Concat(snap.Status.Copies, []string{snap.Spec.Source.NodeName})
	open := nodes.Open("")
	for _, fit := range []func(string) bool{func(name string) bool { return slices.Contains(open, name) }, nodes.Has} {
		if i := slices.IndexFunc(holders, fit); i >= 0 {
			return holders[i]
		}
	}
	return ""
}
