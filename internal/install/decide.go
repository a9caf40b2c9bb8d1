package install

import (
	"cmp"
	"fmt"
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
	reasonRival           = "OtherController"
	reasonInUse           = "InUse"
)

// facts are what the operator has seen of the cluster.
type facts struct {
	Release
	now time.Time

	// rival says how to stop agent-sandbox's controller, if that is running.
	rival string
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
	case f.rival != "":
		s.fail(false, reasonRival, f.rival)
		return plan{hold, s}
	}

	s.TargetVersion = f.Version
	if len(f.foreign) > 0 {
		s.Phase = paddockv1.PhaseDeploying
		message := fmt.Sprintf("waiting for %s, which Paddock did not make: delete it, or hand it over with the label %s=%s", some(f.foreign), managedLabel, operatorName)
		s.set(paddockv1.ConditionAvailable, false, reasonDeployStarted, "")
		s.set(paddockv1.ConditionProgressing, true, reasonDeployStarted, message)
		s.set(paddockv1.ConditionDegraded, true, reasonExists, message)
		return plan{hold, s}
	}
	if f.applied && f.server.waiting == "" && f.node.waiting == "" {
		s.Phase, s.ObservedVersion = paddockv1.PhaseDeployed, f.Version
		s.set(paddockv1.ConditionAvailable, true, reasonDeployCompleted, "")
		s.set(paddockv1.ConditionProgressing, false, reasonDeployCompleted, "")
		s.degrade(reasonUnready, f.node.trouble)
		return plan{applyAndPrune, s}
	}
	return plan{apply, reportWaiting(s, inst, f)}
}

// reportWaiting tells a rollout from an Installation that was whole and no longer is.
func reportWaiting(s report, inst *paddockv1.Installation, f facts) report {
	was := &inst.Status
	waiting, trouble := cmp.Or(f.server.waiting, f.node.waiting, "applying the manifests"), cmp.Or(f.server.trouble, f.node.trouble)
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
		s.degrade(reasonUnready, cmp.Or(trouble, waiting))
		return s
	}
	s.set(paddockv1.ConditionAvailable, available, reason, "")
	s.set(paddockv1.ConditionProgressing, true, reason, waiting)
	s.degrade(reasonUnready, trouble)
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

// decideFailure shows a read or a write that failed. The next pass that works undoes it.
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

// some names the first of a list.
func some(names []string) string {
	if len(names) == 1 {
		return names[0]
	}
	return fmt.Sprintf("%s and %d more", names[0], len(names)-1)
}
