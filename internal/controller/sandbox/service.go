package sandbox

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

func (p *plan) planService(o observed) {
	sb, service := o.sandbox, o.service
	switch {
	case !o.hasService():
		if service != nil && ownershipOf(service, sb) == owned && !terminating(service) {
			p.remove = append(p.remove, service)
		}
	case service == nil:
		service = &corev1.Service{Name: sb.Name, Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone}}
		shapeService(service, sb)
		p.create = append(p.create, service)
	case ownershipOf(service, sb) > adoptable, service.Spec.ClusterIP != corev1.ClusterIPNone:
		p.blockOn("Service", service, sb)
	default:
		synced := service.DeepCopy()
		shapeService(synced, sb)
		p.sync(service, synced)
	}
}

// hasService reports whether the Sandbox is to have a Service.
func (o observed) hasService() bool {
	switch wanted := o.sandbox.Spec.Service; {
	case o.expired():
		return false
	case wanted != nil:
		return *wanted
	}
	return o.service != nil && ownershipOf(o.service, o.sandbox) == owned
}

func shapeService(service *corev1.Service, sb *agentsv1.Sandbox) {
	own(service, sb)
	service.Spec.Selector = selector(sb)
	service.Spec.Ports = servicePorts(&sb.Spec.PodTemplate.Spec)
}

// servicePorts has one port for each that a container declares. Containers may repeat numbers and
// names, which a Service may not.
func servicePorts(spec *corev1.PodSpec) []corev1.ServicePort {
	var ports []corev1.ServicePort
	sidecars := slices.DeleteFunc(slices.Clone(spec.InitContainers), func(c corev1.Container) bool { return c.RestartPolicy == nil })
	for _, container := range slices.Concat(spec.Containers, sidecars) {
		for _, declared := range container.Ports {
			port := corev1.ServicePort{
				Name:       declared.Name,
				Port:       declared.ContainerPort,
				TargetPort: intstr.FromInt32(declared.ContainerPort),
				Protocol:   cmp.Or(declared.Protocol, corev1.ProtocolTCP),
			}
			if slices.ContainsFunc(ports, func(p corev1.ServicePort) bool { return p.Port == port.Port && p.Protocol == port.Protocol }) {
				continue
			}
			if port.Name == "" || slices.ContainsFunc(ports, func(p corev1.ServicePort) bool { return p.Name == port.Name }) {
				port.Name = fmt.Sprintf("p-%d-%s", port.Port, strings.ToLower(string(port.Protocol)))
			}
			ports = append(ports, port)
		}
	}
	return ports
}
