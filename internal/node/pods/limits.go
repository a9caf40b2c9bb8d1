package pods

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/resource"

	"paddock.dev/paddock/internal/node/gvisor"
)

// limitsOf bounds a Pod's sandbox. One kernel runs all its containers, so they share the sum of
// their limits. If one has no CPU limit the Pod has none; if one has no memory limit the Pod gets
// the default on top of what the others have.
func limitsOf(pod *corev1.Pod, defaults Defaults) gvisor.Limits {
	limits := resource.PodLimits(pod, resource.PodResourcesOptions{})
	requests := resource.PodRequests(pod, resource.PodResourcesOptions{})
	result := gvisor.Limits{MemoryBytes: limits.Memory().Value(), CPUShares: cpuShares(requests.Cpu().MilliValue())}
	if !isLimited(pod, corev1.ResourceMemory) {
		result.MemoryBytes = max(limits.Memory().Value()+defaults.MemoryBytes, requests.Memory().Value())
	}
	if isLimited(pod, corev1.ResourceCPU) {
		result.MilliCPU = limits.Cpu().MilliValue()
	}
	return result
}

func isLimited(pod *corev1.Pod, name corev1.ResourceName) bool {
	has := func(r *corev1.ResourceRequirements) bool { return r != nil && !r.Limits.Name(name, "").IsZero() }
	for _, c := range startOrder(pod) {
		if roleOf(pod, c) != setup && !has(&c.Resources) {
			return has(pod.Spec.Resources)
		}
	}
	return true
}

// cpuShares is the kubelet's weight for a request, except that a Pod which asks for nothing weighs a
// tenth of a CPU. At the kubelet's 2 shares, one busy neighbour with a request would starve it.
func cpuShares(milliCPU int64) uint64 {
	const perCPU, most = 1024, 1 << 18
	return uint64(min(max(milliCPU, 100)*perCPU/1000, most))
}

func diskBytes(c *corev1.Container, defaults Defaults) int64 {
	if limit := c.Resources.Limits.StorageEphemeral(); !limit.IsZero() {
		return limit.Value()
	}
	return defaults.DiskBytes
}

func scratchBytes(dir *corev1.EmptyDirVolumeSource, limits gvisor.Limits, defaults Defaults) int64 {
	switch {
	case dir.SizeLimit != nil && !dir.SizeLimit.IsZero():
		return dir.SizeLimit.Value()
	case dir.Medium == corev1.StorageMediumMemory:
		return limits.MemoryBytes
	}
	return defaults.DiskBytes
}
