package build

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

const (
	// recipeTimeout is how long a build may wait for its uploads and its recipe.
	recipeTimeout = time.Hour
	// buildTimeout is how long it may then run.
	buildTimeout = time.Hour
	// retention is how long a TemplateBuild outlasts its snapshot.
	retention = time.Hour
	// logInterval is how often a running build's log is saved.
	logInterval = 500 * time.Millisecond
)

// progress is the state of a job at one moment.
type progress struct {
	step     string
	commands paddockv1.BuildCommands
	log      []paddockv1.BuildLogEntry
	done     bool
	err      error
}

// plan is what to do about a build.
type plan struct {
	status paddockv1.TemplateBuildStatus
	// start runs the recipe.
	start bool
	// cleanUp deletes the build's sandboxes.
	cleanUp bool
	// release deletes its snapshot. It must succeed before status is written.
	release bool
	delete  bool
	wake    time.Duration
}

// decide plans a build's next step. job is nil unless this server has started the build.
// snapshotInUse matters only once the build has finished.
func decide(b *paddockv1.TemplateBuild, job *progress, snapshotInUse bool, now time.Time) plan {
	p := plan{status: *b.Status.DeepCopy()}
	set := func(condition string, status metav1.ConditionStatus, reason, message string) {
		meta.SetStatusCondition(&p.status.Conditions, metav1.Condition{
			Type: condition, Status: status, Reason: reason, Message: message, LastTransitionTime: metav1.NewTime(now),
		})
	}
	fail := func(reason string, err error) {
		p.status.Phase = paddockv1.BuildFailed
		set(paddockv1.BuildConditionSucceeded, metav1.ConditionFalse, reason, summarize(err))
	}
	released := meta.FindStatusCondition(b.Status.Conditions, paddockv1.BuildConditionReleased)
	switch {
	case released != nil:
		p.wake = max(released.LastTransitionTime.Add(retention).Sub(now), 0)
		p.cleanUp, p.delete = true, p.wake == 0
	case b.Finished():
		if p.cleanUp, p.release = true, !snapshotInUse; p.release {
			set(paddockv1.BuildConditionReleased, metav1.ConditionTrue, "Unused", "No tag and no sandbox starts from the build")
		}
	case job != nil:
		p.status.Step, p.status.Commands, p.status.Log = job.step, job.commands, job.log
		switch {
		case !job.done:
			p.status.Phase, p.wake = paddockv1.BuildRunning, logInterval
		case job.err != nil:
			fail("StepFailed", job.err)
		default:
			p.status.Phase, p.status.Step = paddockv1.BuildSucceeded, ""
			set(paddockv1.BuildConditionSucceeded, metav1.ConditionTrue, "Built", "")
		}
	case b.Status.Phase == paddockv1.BuildRunning:
		// Steps are not safe to repeat, so a new leader does not take the build over.
		fail("Interrupted", errServerStopped)
	case b.Spec.Recipe != nil:
		p.status.Phase, p.start, p.wake = paddockv1.BuildRunning, true, logInterval
	case now.Before(b.CreationTimestamp.Add(recipeTimeout)):
		p.status.Phase, p.wake = paddockv1.BuildPending, b.CreationTimestamp.Add(recipeTimeout).Sub(now)
	default:
		fail("NotStarted", fmt.Errorf("the build was not started within %v", recipeTimeout))
	}
	return p
}

// summarize returns as much of an error as a condition and the log hold.
func summarize(err error) string { return fmt.Sprintf("%.4000v", err) }
