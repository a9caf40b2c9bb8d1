package sandbox

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// holderWeight outweighs all that the scheduler's default scores give to an emptier node.
const holderWeight = 100

// place says where the next Pod goes if it starts from a snapshot. One from a Named snapshot goes
// wherever the scheduler likes, since many may follow it and a node fetches only once.
func place(pod *corev1.Pod, o observed) *corev1.Pod {
	snap, spec := o.snapshot, &pod.Spec
	if snap == nil {
		return pod
	}
	spec.NodeSelector = labels.Merge(spec.NodeSelector, labels.Set{paddockv1.NodeLabel: "true"})
	switch from, to := snap.Spec.Source.NodeName, o.destination(); {
	case o.returning():
		spec.NodeName = from // Past the scheduler: a node that is being drained is cordoned.
	case to == paddockv1.AnyOtherNode:
		require(spec, nodeName(corev1.NodeSelectorOpNotIn, from))
		for _, node := range o.nodes.Open(from) {
			if snap.AssignedTo(node) {
				prefer(spec, nodeName(corev1.NodeSelectorOpIn, node))
			}
		}
	case to != "" && to != from:
		require(spec, nodeName(corev1.NodeSelectorOpIn, to))
	case snap.Spec.Purpose == paddockv1.PurposeFork:
		require(spec, nodeName(corev1.NodeSelectorOpIn, from))
	case snap.Spec.Purpose == paddockv1.PurposePause:
		for _, holder := range snap.Status.Copies {
			prefer(spec, nodeName(corev1.NodeSelectorOpIn, holder))
		}
	}
	return pod
}

func nodeName(op corev1.NodeSelectorOperator, name string) corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: op, Values: []string{name}}
}

// require narrows each of the spec's alternatives.
func require(spec *corev1.PodSpec, field corev1.NodeSelectorRequirement) {
	affinity := nodeAffinity(spec)
	required := cmp.Or(affinity.RequiredDuringSchedulingIgnoredDuringExecution,
		&corev1.NodeSelector{NodeSelectorTerms: make([]corev1.NodeSelectorTerm, 1)})
	for i := range required.NodeSelectorTerms {
		term := &required.NodeSelectorTerms[i]
		term.MatchFields = append(term.MatchFields, field)
	}
	affinity.RequiredDuringSchedulingIgnoredDuringExecution = required
}

func prefer(spec *corev1.PodSpec, field corev1.NodeSelectorRequirement) {
	preferred := &nodeAffinity(spec).PreferredDuringSchedulingIgnoredDuringExecution
	*preferred = append(*preferred, corev1.PreferredSchedulingTerm{
		Weight: holderWeight, Preference: corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{field}},
	})
}

func nodeAffinity(spec *corev1.PodSpec) *corev1.NodeAffinity {
	spec.Affinity = cmp.Or(spec.Affinity, &corev1.Affinity{})
	spec.Affinity.NodeAffinity = cmp.Or(spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	return spec.Affinity.NodeAffinity
}
