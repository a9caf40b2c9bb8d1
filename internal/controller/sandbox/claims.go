package sandbox

import (
	corev1 "k8s.io/api/core/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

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
