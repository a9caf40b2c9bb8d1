package build

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// String lists all that a plan says.
func (p plan) String() string {
	words := []string{string(p.status.Phase), p.status.Step}
	for _, c := range p.status.Conditions {
		words = append(words, fmt.Sprintf("%s=%s(%s)", c.Type, c.Status, c.Reason))
	}
	for i, do := range []bool{p.start, p.cleanUp, p.release, p.delete, p.wake > 0} {
		if do {
			words = append(words, []string{"start", "cleanUp", "release", "delete", "wake=" + p.wake.String()}[i])
		}
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func TestDecide(t *testing.T) {
	now := time.Now()
	for name, tc := range map[string]struct {
		phase                   paddockv1.BuildPhase
		recipe, inUse, released bool
		// age is that of the build, and of its release.
		age  time.Duration
		job  *progress
		want string
	}{
		"uploading":            {age: time.Minute, want: "Pending wake=59m0s"},
		"never started":        {phase: "Pending", age: time.Hour, want: "Failed Succeeded=False(NotStarted)"},
		"given its recipe":     {phase: "Pending", recipe: true, want: "Running start wake=500ms"},
		"its start not stored": {phase: "Pending", recipe: true, job: &progress{step: "base"}, want: "Running base wake=500ms"},
		"running":              {phase: "Running", recipe: true, job: &progress{step: "2"}, want: "Running 2 wake=500ms"},
		"a step failed":        {phase: "Running", recipe: true, job: &progress{step: "2", done: true, err: errors.New("no")}, want: "Failed 2 Succeeded=False(StepFailed)"},
		"done":                 {phase: "Running", recipe: true, job: &progress{step: "finalize", done: true}, want: "Succeeded Succeeded=True(Built)"},
		"its server died":      {phase: "Running", recipe: true, want: "Failed Succeeded=False(Interrupted)"},
		"old, and in use":      {phase: "Succeeded", recipe: true, inUse: true, age: 99 * time.Hour, want: "Succeeded cleanUp"},
		"failed after a tag":   {phase: "Failed", recipe: true, inUse: true, want: "Failed cleanUp"},
		"unused":               {phase: "Succeeded", recipe: true, want: "Succeeded Released=True(Unused) cleanUp release"},
		"just released":        {phase: "Failed", released: true, age: time.Minute, want: "Failed Released=True() cleanUp wake=59m0s"},
		"released long ago":    {phase: "Failed", released: true, age: 2 * time.Hour, want: "Failed Released=True() cleanUp delete"},
	} {
		b := &paddockv1.TemplateBuild{CreationTimestamp: metav1.NewTime(now.Add(-tc.age)), Status: paddockv1.TemplateBuildStatus{Phase: tc.phase}}
		if tc.recipe {
			b.Spec.Recipe = &paddockv1.BuildRecipe{FromImage: "a"}
		}
		if tc.released {
			b.Status.Conditions = []metav1.Condition{{Type: paddockv1.BuildConditionReleased, Status: metav1.ConditionTrue, LastTransitionTime: b.CreationTimestamp}}
		}
		if got := decide(b, tc.job, tc.inUse, now).String(); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
