package sandbox

import (
	"maps"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// planSandbox plans the one write to the Sandbox itself that goes before its status: a pause at
// expiry, or else the upkeep of its annotations.
func (p *plan) planSandbox(o observed) {
	if p.step == free && dueAction(o.expiry(), o.now) == agentsv1.ExpiryPause {
		if paused := o.pausedAtExpiry(); paused != nil {
			p.update = append(p.update, change{o.sandbox, paused})
			return
		}
	}
	if wanted := wantedAnnotations(o, p.step); !maps.Equal(wanted, o.sandbox.Annotations) {
		sb := o.sandbox.DeepCopy()
		sb.Annotations = wanted
		p.update = append(p.update, change{o.sandbox, sb})
	}
}

// wantedAnnotations removes the requests that are used up, and puts back the name of a pause's
// snapshot that a tool such as "kubectl replace" has dropped.
func wantedAnnotations(o observed, s step) map[string]string {
	wanted := map[string]string{}
	maps.Copy(wanted, o.sandbox.Annotations)
	if o.sandbox.Suspended() {
		delete(wanted, paddockv1.NextLeaseAnnotation)
	}
	saved, discarded := o.sandbox.Status.Memory.SavedIn(), wanted[paddockv1.DiscardSnapshotAnnotation]
	// The request must stay for as long as status names the snapshot, or that would be pending again.
	if discarded != "" && discarded != saved {
		delete(wanted, paddockv1.DiscardSnapshotAnnotation)
		if wanted[paddockv1.PendingSnapshotAnnotation] == discarded {
			delete(wanted, paddockv1.PendingSnapshotAnnotation)
			delete(wanted, paddockv1.MoveAnnotation)
		}
	}
	if saved != "" && saved != discarded && s != release {
		wanted[paddockv1.PendingSnapshotAnnotation] = saved
	}
	return wanted
}
