package sandbox

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	"paddock.dev/paddock/internal/kube"
)

var sandboxKind = agentsv1.GroupVersion.WithKind("Sandbox")

// foreignRecheck bounds how long a Sandbox overlooks that another's object has left its way.
const foreignRecheck = 30 * time.Second

// ownership is how an object with a child's name stands to a Sandbox.
type ownership int

const (
	owned ownership = iota
	adoptable
	// leftover objects belong to a deleted Sandbox of the same name, and are about to go.
	leftover
	foreign
)

func ownershipOf(obj client.Object, sb *agentsv1.Sandbox) ownership {
	if owner := metav1.GetControllerOfNoCopy(obj); owner != nil {
		switch {
		case owner.UID == sb.UID:
			return owned
		case isSandbox(owner) && owner.Name == sb.Name:
			return leftover
		}
		return foreign
	}
	l := obj.GetLabels()
	if l[agentsv1.SandboxAdoptableLabel] == "true" || l[agentsv1.SandboxNameHashLabel] == kube.NameHash(sb.Name) {
		return adoptable
	}
	return foreign
}

func isSandbox(owner *metav1.OwnerReference) bool {
	return owner != nil && owner.Kind == sandboxKind.Kind && owner.APIVersion == agentsv1.GroupVersion.String()
}

func selector(sb *agentsv1.Sandbox) labels.Set {
	return labels.Set{agentsv1.SandboxNameHashLabel: kube.NameHash(sb.Name)}
}

// own marks obj, which must be new, owned or adoptable, as a child of sb.
func own(obj client.Object, sb *agentsv1.Sandbox) {
	obj.SetNamespace(sb.Namespace)
	obj.SetLabels(labels.Merge(obj.GetLabels(), selector(sb)))
	if metav1.GetControllerOfNoCopy(obj) == nil {
		obj.SetOwnerReferences(append(obj.GetOwnerReferences(), *metav1.NewControllerRef(sb, sandboxKind)))
	}
}

// sync plans an update if to differs from from.
func (p *plan) sync(from, to client.Object) {
	if !equality.Semantic.DeepEqual(from, to) {
		p.update = append(p.update, change{from, to})
	}
}

// blockOn records that obj has the name that a child of sb needs.
func (p *plan) blockOn(kind string, obj client.Object, sb *agentsv1.Sandbox) {
	if ownershipOf(obj, sb) == leftover || terminating(obj) {
		p.block(&cause{reason: agentsv1.SandboxReasonDependenciesNotReady, message: fmt.Sprintf("Waiting for the earlier %s %q to be deleted", kind, obj.GetName())})
	} else {
		p.block(&cause{
			reason:  agentsv1.SandboxReasonReconcilerError,
			message: fmt.Sprintf("%s %q already exists, and this Sandbox may not adopt it", kind, obj.GetName()),
			stall:   agentsv1.SandboxReasonNameTaken,
		})
	}
	p.wakeIn(foreignRecheck)
}

func terminating(obj client.Object) bool {
	return obj.GetDeletionTimestamp() != nil
}

func (p *plan) planClaims(o observed) {
	if o.expired() {
		return
	}
	for _, template := range o.sandbox.Spec.VolumeClaimTemplates {
		name := claimName(o.sandbox, template)
		switch claim := o.claims[name]; {
		case claim == nil:
			template := template.DeepCopy()
			claim = &corev1.PersistentVolumeClaim{
				Name: name, Labels: template.Labels, Annotations: template.Annotations,
				Spec: template.Spec,
			}
			own(claim, o.sandbox)
			p.create = append(p.create, claim)
		case ownershipOf(claim, o.sandbox) > adoptable, terminating(claim) && o.pod() == nil:
			p.blockOn("PersistentVolumeClaim", claim, o.sandbox)
		default:
			adopted := claim.DeepCopy()
			own(adopted, o.sandbox)
			p.sync(claim, adopted)
		}
	}
}

func claimName(sb *agentsv1.Sandbox, template agentsv1.PersistentVolumeClaimTemplate) string {
	return template.Name + "-" + sb.Name
}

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
