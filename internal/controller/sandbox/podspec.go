package sandbox

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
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
		if snap.EndsProcesses(sb) {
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
