package podenv

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubectl/pkg/util/fieldpath"
	"k8s.io/kubectl/pkg/util/resource"
)

func fieldValue(in Input, path string) (string, error) {
	switch path {
	case "spec.nodeName":
		return in.Pod.Spec.NodeName, nil
	case "spec.serviceAccountName":
		return in.Pod.Spec.ServiceAccountName, nil
	case "status.podIP", "status.podIPs":
		return in.PodIP, nil
	case "status.hostIP", "status.hostIPs":
		return in.HostIP, nil
	}
	return fieldpath.ExtractFieldPathAsString(in.Pod, path)
}

// ResourceValue returns the request or limit that selector names. A limit that the container does
// not set is the Pod's, or else what the node can allocate.
func ResourceValue(pod *corev1.Pod, selector *corev1.ResourceFieldSelector, allocatable corev1.ResourceList) (string, error) {
	containers := slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers)
	i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == selector.ContainerName })
	if i < 0 {
		return "", fmt.Errorf("resourceFieldRef: the Pod has no container %q", selector.ContainerName)
	}
	container := &containers[i]
	var podLimits corev1.ResourceList
	if pod.Spec.Resources != nil {
		podLimits = pod.Spec.Resources.Limits
	}
	limits := corev1.ResourceList{}
	for _, list := range []corev1.ResourceList{allocatable, podLimits, container.Resources.Limits} {
		for name, quantity := range list {
			if !quantity.IsZero() {
				limits[name] = quantity
			}
		}
	}
	container.Resources.Limits = limits
	return resource.ExtractContainerResourceValue(selector, container)
}
