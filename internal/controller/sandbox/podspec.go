package sandbox

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/placement"
)

// newPod returns the Sandbox's next Pod. It starts from snap unless that is nil.
func newPod(sb *agentsv1.Sandbox, snap *paddockv1.SandboxSnapshot) *corev1.Pod {
	pod := &corev1.Pod{Name: sb.PodName(), Spec: *sb.Spec.PodTemplate.Spec.DeepCopy()}
	propagate(pod, sb)
	for _, template := range sb.Spec.VolumeClaimTemplates {
		mountClaim(&pod.Spec, template.Name, claimName(sb, template))
	}
	if usesPaddockRuntime(&pod.Spec) {
		pod.Spec.Hostname = cmp.Or(pod.Spec.Hostname, kube.Hostname(pod.Name))
		// The sandbox outlives an outage of its node's daemon, so eviction would only destroy it.
		for _, taint := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations,
				corev1.Toleration{Key: taint, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute})
		}
	}
	if snap != nil {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, paddockv1.SnapshotAnnotation, snap.Name)
		rollback := paddockv1.RollingBackTo(sb) != ""
		if rollback {
			pod.Annotations[paddockv1.RollbackFromAnnotation] = paddockv1.PendingSnapshot(sb)
		}
		if rollback && sb.Annotations[paddockv1.E2BStartedAnnotation] != "" { // The target may have a fork's name.
			pod.Annotations[paddockv1.NameVariableAnnotation] = paddockv1.E2BSandboxIDVariable
		}
		// Memory must not go back behind a volume.
		if snap.EndsProcesses(sb) || rollback && placement.WritableVolume(&sb.Spec.SandboxBlueprint) != "" {
			pod.Annotations[paddockv1.EndProcessesAnnotation] = snap.Name
		}
	}
	return pod
}

func mountClaim(spec *corev1.PodSpec, volume, claim string) {
	spec.Volumes = slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == volume })
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: volume,
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}})
}

func usesPaddockRuntime(spec *corev1.PodSpec) bool {
	return ptr.Deref(spec.RuntimeClassName, "") == paddockv1.RuntimeClassName
}

// propagate brings a Pod's metadata in line with its Sandbox, and leaves what others have put there.
func propagate(pod *corev1.Pod, sb *agentsv1.Sandbox) {
	own(pod, sb)
	template := sb.Spec.PodTemplate.ObjectMeta
	if sb.Labels[agentsv1.SandboxWarmPoolLabel] != "" {
		// Added here and not in the spec, where its removal would cost each claim a new generation.
		template.Annotations = labels.Merge(labels.Set{agentsv1.SafeToEvictAnnotation: "true"}, template.Annotations)
	}
	notes := labels.Merge(pod.Annotations, nil)
	for record, maps := range map[string][2]map[string]string{
		agentsv1.SandboxPropagatedLabelsAnnotation:      {pod.Labels, template.Labels},
		agentsv1.SandboxPropagatedAnnotationsAnnotation: {notes, template.Annotations},
	} {
		put(notes, record, replace(maps[0], maps[1], notes[record]))
	}
	for _, key := range agentsv1.InheritedLabels {
		put(pod.Labels, key, sb.Labels[key])
	}
	put(notes, agentsv1.SandboxClaimNameAnnotation, sb.Annotations[agentsv1.SandboxClaimNameAnnotation])
	pod.Annotations = notes
}

// replace removes from dst the keys that it was given before, copies src, and returns the keys
// that it was given now. Both lists are comma-separated.
func replace(dst, src map[string]string, before string) string {
	for key := range strings.SplitSeq(before, ",") {
		if !reserved(key) {
			delete(dst, key)
		}
	}
	var keys []string
	for key, value := range src {
		if !reserved(key) {
			dst[key] = value
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return strings.Join(keys, ",")
}

// reserved keys are not the template's to change. The snapshot annotation records how a Pod began.
func reserved(key string) bool {
	return key == paddockv1.SnapshotAnnotation || key == paddockv1.RollbackFromAnnotation || key == paddockv1.IsolatedAnnotation || agentsv1.IsReservedKey(key)
}

// put sets a key, or removes it if the value is empty.
func put(m map[string]string, key, value string) {
	if value == "" {
		delete(m, key)
	} else {
		m[key] = value
	}
}

// holderWeight outweighs all that the scheduler's default scores give to an emptier node.
const holderWeight = 100

// place says where the next Pod goes if it starts from a snapshot. One from a Named snapshot goes
// wherever the scheduler likes, since many may follow it and a node fetches only once.
func place(pod *corev1.Pod, o observed) *corev1.Pod {
	snap, spec := o.start(), &pod.Spec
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
	case isOnlyCopy(snap):
		for _, holder := range snap.Status.Copies {
			prefer(spec, nodeName(corev1.NodeSelectorOpIn, holder))
		}
	case o.rollingBack():
		prefer(spec, nodeName(corev1.NodeSelectorOpIn, from))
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
