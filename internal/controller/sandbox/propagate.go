package sandbox

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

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
	return key == paddockv1.SnapshotAnnotation || key == paddockv1.IsolatedAnnotation || agentsv1.IsReservedKey(key)
}

// put sets a key, or removes it if the value is empty.
func put(m map[string]string, key, value string) {
	if value == "" {
		delete(m, key)
	} else {
		m[key] = value
	}
}
