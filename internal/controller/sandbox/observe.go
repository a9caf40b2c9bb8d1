package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/placement"
)

func (r *reconciler) observe(ctx context.Context, sb *agentsv1.Sandbox) (o observed, err error) {
	o = observed{now: time.Now(), sandbox: sb, claims: map[string]*corev1.PersistentVolumeClaim{}}
	if o.existingPod, err = kube.Find[corev1.Pod](ctx, r.client, sb.Namespace, sb.PodName()); err != nil {
		return o, err
	}
	if o.service, err = kube.Find[corev1.Service](ctx, r.client, sb.Namespace, sb.Name); err != nil {
		return o, err
	}
	for _, template := range sb.Spec.VolumeClaimTemplates {
		name := claimName(sb, template)
		if o.claims[name], err = kube.Find[corev1.PersistentVolumeClaim](ctx, r.client, sb.Namespace, name); err != nil {
			return o, err
		}
	}
	if o.extraPods, err = r.extraPods(ctx, sb); err != nil {
		return o, err
	}
	if o.onPaddockNode, err = r.onPaddockNode(ctx, o.existingPod); err != nil {
		return o, err
	}
	if o.destination() != "" || o.mayRecover() || o.mayTurnBack() {
		if o.nodes, err = placement.ListNodes(ctx, r.cache); err != nil {
			return o, err
		}
	}
	if o.snapshot, err = r.snapshot(ctx, o); o.snapshot == nil && err == nil {
		o.likelyNode, err = r.likelyDestination(ctx, o)
	}
	if err != nil {
		return o, err
	}
	if o.mayRecover() {
		if o.recovery, err = kube.Find[paddockv1.SandboxSnapshot](ctx, r.client, sb.Namespace, paddockv1.RecoverySnapshot(sb)); err != nil {
			return o, err
		}
	}
	if o.mayTurnBack() {
		if o.target, err = r.findSnapshot(ctx, o, paddockv1.RollingBackTo(sb), true); err != nil {
			return o, err
		}
		if o.targetVerdict, err = r.judgeConfinement(ctx, o, o.target); err != nil {
			return o, err
		}
	}
	o.verdict, err = r.judgeConfinement(ctx, o, o.snapshot)
	return o, err
}

// likelyDestination has to be guessed for a move to any node, since the scheduler sees no Pod until
// the old one is gone, and the fetch should be over by then.
func (r *reconciler) likelyDestination(ctx context.Context, o observed) (likelyNode string, _ error) {
	if o.existingPod == nil {
		return "", nil
	}
	if o.destination() != paddockv1.AnyOtherNode {
		return o.destination(), nil
	}
	fewest := math.MaxInt
	for _, node := range o.nodes.Candidates(&o.sandbox.Spec.PodTemplate.Spec, o.existingPod.Spec.NodeName, o.pending()) {
		var pods corev1.PodList
		if err := r.cache.List(ctx, &pods, client.MatchingFields{nodeIndex: node}, client.UnsafeDisableDeepCopy); err != nil {
			return "", fmt.Errorf("listing Pods: %w", err)
		}
		if len(pods.Items) < fewest {
			likelyNode, fewest = node, len(pods.Items)
		}
	}
	return likelyNode, nil
}

func (r *reconciler) extraPods(ctx context.Context, sb *agentsv1.Sandbox) ([]string, error) {
	var pods corev1.PodList
	if err := r.cache.List(ctx, &pods, client.InNamespace(sb.Namespace), client.MatchingFields{extraPodIndex: string(sb.UID)}); err != nil {
		return nil, fmt.Errorf("listing Pods: %w", err)
	}
	var names []string
	for _, pod := range pods.Items {
		if pod.Name != sb.PodName() {
			names = append(names, pod.Name)
		}
	}
	slices.Sort(names)
	return names, nil
}

// onPaddockNode also holds for a Pod without the RuntimeClass that was scheduled to such a node.
func (r *reconciler) onPaddockNode(ctx context.Context, pod *corev1.Pod) (bool, error) {
	if pod == nil || pod.Spec.NodeName == "" {
		return false, nil
	}
	if usesPaddockRuntime(&pod.Spec) {
		return true, nil
	}
	node, err := kube.Find[corev1.Node](ctx, r.cache, "", pod.Spec.NodeName)
	return node != nil && node.Labels[paddockv1.NodeLabel] == "true", err
}

func (r *reconciler) snapshot(ctx context.Context, o observed) (*paddockv1.SandboxSnapshot, error) {
	if o.pending() == "" && o.existingPod != nil {
		return nil, nil
	}
	return r.findSnapshot(ctx, o, cmp.Or(o.pending(), paddockv1.StartingSnapshot(o.sandbox)), !o.livePodIs(o.sandbox.Status.PodUID))
}

// findSnapshot does not take the cache's word that a snapshot is missing if that would be reported, or
// taken for a loss.
func (r *reconciler) findSnapshot(ctx context.Context, o observed, name string, absenceMatters bool) (*paddockv1.SandboxSnapshot, error) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 { // A name that cannot be put in a request names nothing.
		return nil, nil
	}
	snap, err := kube.Find[paddockv1.SandboxSnapshot](ctx, r.client, o.sandbox.Namespace, name)
	if snap != nil || err != nil || !absenceMatters {
		return snap, err
	}
	return kube.Find[paddockv1.SandboxSnapshot](ctx, r.live, o.sandbox.Namespace, name)
}
