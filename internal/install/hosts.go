package install

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

const (
	// nodeBits leaves a node addresses for its thousand Pods, and as many to spare.
	nodeBits = 21

	// cordonAnnotation tells a cordon that came from the host from one that someone else set.
	cordonAnnotation = "paddock.dev/cordoned-with-host"
)

// nodeTaint keeps off the Pods that do not have Paddock's RuntimeClass.
var nodeTaint = corev1.Taint{Key: paddockv1.NodeLabel, Value: "true", Effect: corev1.TaintEffectNoSchedule}

// nodeChange is a Node to write. old is nil for a new one.
type nodeChange struct{ old, next *corev1.Node }

// decideNodes gives a Paddock node to each host that runs the daemon, and keeps them in sync. The
// error is about a host that cannot get one. The changes are valid even then.
func decideNodes(podCIDR netip.Prefix, nodes []corev1.Node, daemons []corev1.Pod) (changes []nodeChange, err error) {
	var unused netipx.IPSetBuilder
	unused.AddPrefix(podCIDR)
	byName := map[string]*corev1.Node{}
	for i := range nodes {
		byName[nodes[i].Name] = &nodes[i]
		if taken, err := netip.ParsePrefix(nodes[i].Annotations[paddockv1.PodCIDRAnnotation]); err == nil {
			unused.RemovePrefix(taken)
		}
	}
	for i := range nodes {
		if host := byName[nodes[i].Annotations[paddockv1.HostAnnotation]]; host != nil {
			if next := followHost(nodes[i].DeepCopy(), host); !equality.Semantic.DeepEqual(&nodes[i], next) {
				changes = append(changes, nodeChange{&nodes[i], next})
			}
		}
	}
	free, _ := unused.IPSet() // Only an invalid prefix is an error.
	for i := range daemons {
		host := byName[daemons[i].Spec.NodeName]
		if host == nil || byName[paddockv1.HostedNodeName(host.Name)] != nil {
			continue
		}
		cidr, rest, ok := free.RemoveFreePrefix(nodeBits)
		if !ok {
			return changes, fmt.Errorf("%s has no /%d left for host %s", podCIDR, nodeBits, host.Name)
		}
		node := followHost(&corev1.Node{
			Name:            paddockv1.HostedNodeName(host.Name),
			Annotations:     map[string]string{paddockv1.HostAnnotation: host.Name, paddockv1.PodCIDRAnnotation: cidr.String()},
			OwnerReferences: []metav1.OwnerReference{ownedBy(host)},
		}, host)
		free, byName[node.Name] = rest, node
		changes = append(changes, nodeChange{next: node})
	}
	return changes, nil
}

func followHost(node, host *corev1.Node) *corev1.Node {
	metav1.SetMetaDataLabel(&node.ObjectMeta, managedLabel, operatorName)
	metav1.SetMetaDataLabel(&node.ObjectMeta, corev1.LabelNodeExcludeBalancers, "true")
	for _, key := range []string{corev1.LabelTopologyRegion, corev1.LabelTopologyZone} {
		if value, ok := host.Labels[key]; ok {
			node.Labels[key] = value
		}
	}
	if !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&nodeTaint) }) {
		node.Spec.Taints = append(node.Spec.Taints, nodeTaint)
	}
	switch {
	case host.Spec.Unschedulable && !node.Spec.Unschedulable:
		node.Spec.Unschedulable, node.Annotations[cordonAnnotation] = true, "true"
	case !host.Spec.Unschedulable && node.Annotations[cordonAnnotation] != "":
		node.Spec.Unschedulable = false
		delete(node.Annotations, cordonAnnotation)
	}
	return node
}

func ownedBy(node *corev1.Node) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}
}

// hosts writes what decideNodes says. Its client reads its own writes, so no CIDR is given twice.
type hosts struct{ client.Client }

// Reconcile implements reconcile.ObjectReconciler.
func (h hosts) Reconcile(ctx context.Context, inst *paddockv1.Installation) (reconcile.Result, error) {
	if inst.DeletionTimestamp != nil {
		return reconcile.Result{}, nil
	}
	var nodes corev1.NodeList
	var daemons corev1.PodList
	podCIDR, err := netip.ParsePrefix(inst.Spec.Node.PodCIDR)
	err = errors.Join(err, h.List(ctx, &nodes, client.UnsafeDisableDeepCopy),
		h.List(ctx, &daemons, client.MatchingLabels{componentLabel: nodeName}, client.UnsafeDisableDeepCopy))
	if err != nil {
		return reconcile.Result{}, err
	}
	changes, err := decideNodes(podCIDR, nodes.Items, daemons.Items)
	for _, c := range changes {
		if c.old == nil {
			err = errors.Join(err, h.Create(ctx, c.next))
		} else {
			err = errors.Join(err, h.Patch(ctx, c.next, kube.LockedPatch(c.old)))
		}
	}
	return reconcile.Result{}, err
}
