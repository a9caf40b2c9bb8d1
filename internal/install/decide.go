package install

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/blang/semver/v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// Reasons of an Installation's conditions.
const (
	reasonDeployStarted   = "DeployStarted"
	reasonDeployCompleted = "DeployCompleted"
	reasonUpgradeStarted  = "UpgradeStarted"
	reasonSpecChanged     = "SpecChanged"
	reasonUnready         = "WorkloadUnready"
	reasonExists          = "ObjectsExist"
	reasonConfigError     = "ConfigError"
	reasonDowngrade       = "DowngradeRefused"
	reasonOtherController = "OtherController"
	reasonInUse           = "InUse"
)

// facts are what the operator has seen of the cluster.
type facts struct {
	Release
	now time.Time

	// otherController says how to stop agent-sandbox's controller, if that is running.
	otherController string
	// foreign are objects that the first install would make, and that someone else has.
	foreign []string
	// applied is true if every child is there as it is now wanted.
	applied      bool
	server, node rollout

	// These two are known only while deleting: what users would lose, and what is left to remove.
	inUse, remaining string
}

type action int

const (
	hold action = iota
	apply
	applyAndPrune
	remove
	release // the finalizer
)

// plan is the next step for an Installation, and its status if that step works.
type plan struct {
	do     action
	status report
}

func decide(inst *paddockv1.Installation, f facts) plan {
	was := &inst.Status
	s := newReport(inst, f)
	switch {
	case inst.DeletionTimestamp != nil:
		return decideDeletion(s, f)
	case isDowngrade(was.ObservedVersion, f.Version):
		s.fail(f.server.available && f.node.available, reasonDowngrade, fmt.Sprintf("%s is older than the installed %s, so nothing is changed: install %[2]s or later", f.Version, was.ObservedVersion))
		return plan{hold, s}
	case f.otherController != "":
		s.fail(false, reasonOtherController, f.otherController)
		return plan{hold, s}
	}

	s.TargetVersion = f.Version
	if len(f.foreign) > 0 {
		s.Phase = paddockv1.PhaseDeploying
		message := fmt.Sprintf("waiting for %s, which Paddock did not make: delete it, or hand it over with the label %s=%s", firstAndCount(f.foreign), managedLabel, operatorName)
		s.set(paddockv1.ConditionAvailable, false, reasonDeployStarted, "")
		s.set(paddockv1.ConditionProgressing, true, reasonDeployStarted, message)
		s.set(paddockv1.ConditionDegraded, true, reasonExists, message)
		return plan{hold, s}
	}
	if f.applied && f.server.waiting == "" && f.node.waiting == "" {
		s.Phase, s.ObservedVersion = paddockv1.PhaseDeployed, f.Version
		s.set(paddockv1.ConditionAvailable, true, reasonDeployCompleted, "")
		s.set(paddockv1.ConditionProgressing, false, reasonDeployCompleted, "")
		s.degrade(reasonUnready, f.node.problem)
		return plan{applyAndPrune, s}
	}
	return plan{apply, reportWaiting(s, inst, f)}
}

// reportWaiting distinguishes a rollout from an Installation that was ready and no longer is.
func reportWaiting(s report, inst *paddockv1.Installation, f facts) report {
	was := &inst.Status
	waiting, problem := cmp.Or(f.server.waiting, f.node.waiting, "applying the manifests"), cmp.Or(f.server.problem, f.node.problem)
	// A node's daemon stops before its successor starts, and its sandboxes run on.
	available, reason := f.server.available, reasonSpecChanged
	switch {
	case was.ObservedVersion == "" && was.Phase != paddockv1.PhaseDeployed && was.Phase != paddockv1.PhaseUpgrading:
		s.Phase, available, reason = paddockv1.PhaseDeploying, false, reasonDeployStarted
	case strings.TrimPrefix(was.ObservedVersion, "v") != strings.TrimPrefix(f.Version, "v") || was.Phase == paddockv1.PhaseUpgrading:
		s.Phase, reason = paddockv1.PhaseUpgrading, reasonUpgradeStarted
	case was.Phase == paddockv1.PhaseError || was.ObservedGeneration != inst.Generation || was.OperatorImage != f.Image ||
		was.Condition(paddockv1.ConditionProgressing).Status == metav1.ConditionTrue:
		s.Phase = paddockv1.PhaseDeployed
	default:
		s.set(paddockv1.ConditionAvailable, f.server.available && f.node.available, reasonUnready, "")
		s.degrade(reasonUnready, cmp.Or(problem, waiting))
		return s
	}
	s.set(paddockv1.ConditionAvailable, available, reason, "")
	s.set(paddockv1.ConditionProgressing, true, reason, waiting)
	s.degrade(reasonUnready, problem)
	return s
}

func decideDeletion(s report, f facts) plan {
	s.Phase = paddockv1.PhaseDeleting
	switch {
	case f.inUse != "":
		s.degrade(reasonInUse, "nothing is removed while there are "+f.inUse)
		return plan{hold, s}
	case s.Condition(paddockv1.ConditionDegraded).Reason == reasonInUse:
		s.degrade("", "")
	}
	progressing := s.Condition(paddockv1.ConditionProgressing)
	s.set(paddockv1.ConditionProgressing, progressing.Status == metav1.ConditionTrue, progressing.Reason, f.remaining)
	if f.remaining != "" {
		return plan{remove, s}
	}
	s.Phase = paddockv1.PhaseDeleted
	return plan{release, s}
}

// decideFailure shows a read or a write that failed. The next successful reconciliation clears it.
func decideFailure(inst *paddockv1.Installation, f facts, failure error) plan {
	s := newReport(inst, f)
	if inst.DeletionTimestamp != nil {
		s.Phase = paddockv1.PhaseDeleting
		s.degrade(reasonConfigError, failure.Error())
	} else {
		s.fail(false, reasonConfigError, failure.Error())
	}
	return plan{hold, s}
}

// isDowngrade takes any change to or from a version that is not semantic for an upgrade.
func isDowngrade(from, to string) bool {
	old, oldErr := semver.Parse(strings.TrimPrefix(from, "v"))
	next, nextErr := semver.Parse(strings.TrimPrefix(to, "v"))
	return oldErr == nil && nextErr == nil && next.LT(old)
}

// firstAndCount names the first of a list.
func firstAndCount(names []string) string {
	if len(names) == 1 {
		return names[0]
	}
	return fmt.Sprintf("%s and %d more", names[0], len(names)-1)
}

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

// degrade takes "" for no problem.
func (r *report) degrade(reason, problem string) {
	if problem == "" {
		reason = ""
	}
	r.set(paddockv1.ConditionDegraded, problem != "", reason, problem)
}

func (r *report) fail(available bool, reason, message string) {
	r.Phase = paddockv1.PhaseError
	r.set(paddockv1.ConditionAvailable, available, reason, "")
	r.set(paddockv1.ConditionProgressing, false, reason, "")
	r.degrade(reason, message)
}
