package sandbox

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

func TestNewPod(t *testing.T) {
	o := situation(wantClaim, snapshotOf("old", yes))
	zone := func(name string, fields ...corev1.NodeSelectorRequirement) corev1.NodeSelectorTerm {
		return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "zone", Operator: "In", Values: []string{name}}}, MatchFields: fields}
	}
	anyOf := func(terms ...corev1.NodeSelectorTerm) *corev1.Affinity {
		return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: terms}}}
	}
	o.sandbox.Name = "a.b"
	template := &o.sandbox.Spec.PodTemplate
	template.ObjectMeta.Annotations = map[string]string{paddockv1.SnapshotAnnotation: "overridden"}
	template.Spec.Volumes = []corev1.Volume{{Name: "data"}}
	template.Spec.Affinity = anyOf(zone("x"), zone("y"))

	want := template.Spec.DeepCopy()
	onNode := corev1.NodeSelectorRequirement{Key: "metadata.name", Operator: "In", Values: []string{"node"}}
	want.Affinity = anyOf(zone("x", onNode), zone("y", onNode))
	want.Hostname = "a-b"
	want.Volumes[0].PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data-a.b"}
	want.Tolerations = []corev1.Toleration{
		{Key: "node.kubernetes.io/not-ready", Operator: "Exists", Effect: "NoExecute"},
		{Key: "node.kubernetes.io/unreachable", Operator: "Exists", Effect: "NoExecute"},
	}
	want.NodeSelector = map[string]string{paddockv1.NodeLabel: "true"}
	o.snapshot.Spec.Purpose = paddockv1.PurposeFork
	pod := place(newPod(o.sandbox, o.snapshot), o)
	if diff := cmp.Diff(want, &pod.Spec); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if !startedFrom(pod, "p") {
		t.Errorf("the annotations are %v", pod.Annotations)
	}
}

func TestPropagate(t *testing.T) {
	sb := situation().sandbox
	sb.Labels = map[string]string{agentsv1.SandboxWarmPoolLabel: "pool", "private": "x"}
	sb.Spec.PodTemplate.ObjectMeta = agentsv1.PodMetadata{
		Labels:      map[string]string{"kept": "1", "dropped": "1"},
		Annotations: map[string]string{"dropped": "1"},
	}
	pod := newPod(sb, situation(snapshotOf("old", yes)).snapshot)
	pod.Labels["theirs"] = "1"

	sb.Labels = map[string]string{agentsv1.SandboxClaimUIDLabel: "claim", "private": "x"}
	sb.Annotations = map[string]string{agentsv1.SandboxClaimNameAnnotation: "c"}
	sb.Spec.PodTemplate.ObjectMeta = agentsv1.PodMetadata{
		Labels:      map[string]string{"kept": "2", agentsv1.SandboxNameHashLabel: "forged", "extensions.agents.x-k8s.io/x": "1"},
		Annotations: map[string]string{paddockv1.SnapshotAnnotation: "other"},
	}
	propagate(pod, sb)
	want := agentsv1.PodMetadata{
		Labels: map[string]string{"kept": "2", "theirs": "1", agentsv1.SandboxClaimUIDLabel: "claim", agentsv1.SandboxNameHashLabel: kube.NameHash("sb")},
		Annotations: map[string]string{
			paddockv1.SnapshotAnnotation:               "p",
			agentsv1.SandboxClaimNameAnnotation:        "c",
			agentsv1.SandboxPropagatedLabelsAnnotation: "kept",
		},
	}
	if diff := cmp.Diff(want, agentsv1.PodMetadata{Labels: pod.Labels, Annotations: pod.Annotations}); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestServicePorts(t *testing.T) {
	got := servicePorts(&corev1.PodSpec{Containers: []corev1.Container{
		{Ports: []corev1.ContainerPort{{Name: "web", ContainerPort: 80}, {ContainerPort: 53, Protocol: "UDP"}}},
		{Ports: []corev1.ContainerPort{{Name: "again", ContainerPort: 80}, {Name: "web", ContainerPort: 81}}},
	}})
	want := []corev1.ServicePort{
		{Name: "web", Port: 80, TargetPort: intstr.FromInt32(80), Protocol: "TCP"},
		{Name: "p-53-udp", Port: 53, TargetPort: intstr.FromInt32(53), Protocol: "UDP"},
		{Name: "p-81-tcp", Port: 81, TargetPort: intstr.FromInt32(81), Protocol: "TCP"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
