package install

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// report is a status being brought up to a moment.
type report struct {
	paddockv1.InstallationStatus
	now time.Time
}

func newReport(inst *paddockv1.Installation, f facts) report {
	r := report{*inst.Status.DeepCopy(), f.now}
	r.OperatorVersion, r.OperatorImage, r.ObservedGeneration = f.Version, f.Image, inst.Generation
	return r
}

// set leaves the times of a condition that has not changed, so that an idle operator writes nothing.
func (r *report) set(kind string, holds bool, reason, message string) {
	old := r.Condition(kind)
	c := old
	c.Type, c.Status, c.Reason, c.Message = kind, metav1.ConditionFalse, reason, message
	if holds {
		c.Status = metav1.ConditionTrue
	}
	if c != old {
		c.LastHeartbeatTime = metav1.NewTime(r.now)
	}
	if c.Status != old.Status {
		c.LastTransitionTime = c.LastHeartbeatTime
	}
	if i := slices.Index(r.Conditions, old); i >= 0 {
		r.Conditions[i] = c
	} else {
		r.Conditions = append(r.Conditions, c)
	}
}

// degrade takes "" for no trouble.
func (r *report) degrade(reason, trouble string) {
	if trouble == "" {
		reason = ""
	}
	r.set(paddockv1.ConditionDegraded, trouble != "", reason, trouble)
}

func (r *report) fail(available bool, reason, message string) {
	r.Phase = paddockv1.PhaseError
	r.set(paddockv1.ConditionAvailable, available, reason, "")
	r.set(paddockv1.ConditionProgressing, false, reason, "")
	r.degrade(reason, message)
}
