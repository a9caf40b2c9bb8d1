// Package placement decides which nodes sandboxes and snapshots may go to.
package placement

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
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

// IsReady reports whether a node exists and is ready, though it may be cordoned.
func (nodes Nodes) IsReady(name string) bool {
	return slices.ContainsFunc(nodes, func(node corev1.Node) bool { return node.Name == name && kube.NodeReady(&node) })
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

// Candidates names up to two open nodes, other than from, that a Pod's selectors and tolerations
// allow. They depend on seed, so taking the emptier of the two spreads a burst of choices well.
func (nodes Nodes) Candidates(spec *corev1.PodSpec, from, seed string) []string {
	required := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: *spec})
	allowed := slices.DeleteFunc(slices.Clone(nodes), func(node corev1.Node) bool {
		matches, _ := required.Match(&node) // A selector that is invalid matches nothing.
		_, tainted := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, spec.Tolerations, nil, false)
		return !matches || tainted
	}).Open(from)
	if len(allowed) <= 2 {
		return allowed
	}
	first := pick(allowed, seed)
	return []string{first, pick(slices.DeleteFunc(allowed, func(name string) bool { return name == first }), seed)}
}

// pick spreads seeds over names, and chooses the same when it is asked again.
func pick(names []string, seed string) string {
	return names[crc32.ChecksumIEEE([]byte(seed))%uint32(len(names))]
}

// Anchor says what ties a Sandbox to its node, or is "" if it may move.
func Anchor(sb *agentsv1.Sandbox) string {
	if volume := WritableVolume(&sb.Spec.SandboxBlueprint); volume != "" {
		return fmt.Sprintf("volume %q is a writable PersistentVolumeClaim, which a snapshot does not hold", volume)
	}
	if node := sb.Spec.PodTemplate.Spec.NodeName; node != "" {
		return fmt.Sprintf("its podTemplate names node %q", node)
	}
	return ""
}

// WritableVolume names a volume that two copies of a Sandbox would have to share or go without.
func WritableVolume(blueprint *agentsv1.SandboxBlueprint) string {
	if len(blueprint.VolumeClaimTemplates) > 0 {
		return blueprint.VolumeClaimTemplates[0].Name
	}
	spec := &blueprint.PodTemplate.Spec
	written := map[string]bool{}
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		for _, mount := range container.VolumeMounts {
			written[mount.Name] = written[mount.Name] || !mount.ReadOnly
		}
	}
	for _, volume := range spec.Volumes {
		if claim := volume.PersistentVolumeClaim; volume.Ephemeral != nil || claim != nil && !claim.ReadOnly && written[volume.Name] {
			return volume.Name
		}
	}
	return ""
}

// DependsOn reports whether the snapshot would be at risk without a node: that node has it, and
// neither the bucket nor another node that is Ready and uncordoned does.
func (nodes Nodes) DependsOn(snap *paddockv1.SandboxSnapshot, node string) bool {
	if !snap.AssignedTo(node) || snap.Failed() || snap.Status.UploadedAt != nil {
		return false
	}
	return (snap.HeldBy(node) || snap.Spec.Source.NodeName == node) && !slices.ContainsFunc(nodes.Open(node), snap.HeldBy)
}

// Evacuate assigns a snapshot that depends on a node to another, unless one is fetching it or none is
// open. It does not wait. c needs the rights of Paddock's server.
func (nodes Nodes) Evacuate(ctx context.Context, c client.Writer, snap *paddockv1.SandboxSnapshot, node string) error {
	open := nodes.Open(node)
	if !nodes.DependsOn(snap, node) || len(open) == 0 || slices.ContainsFunc(open, snap.AssignedTo) {
		return nil
	}
	return Assign(ctx, c, snap, pick(open, string(snap.UID)))
}

// Assign tells a node to keep a copy of a snapshot, unless that has been deleted. It leaves snap as it is.
func Assign(ctx context.Context, c client.Writer, snap *paddockv1.SandboxSnapshot, node string) error {
	assigned := snap.DeepCopy()
	assigned.AssignTo(node)
	before := snap.DeepCopy()
	before.UID = "" // The patch then carries the UID, so it fails on another snapshot of that name.
	if err := c.Patch(ctx, assigned, client.MergeFrom(before)); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("assigning snapshot %q to node %q: %w", snap.Name, node, err)
	}
	return nil
}
