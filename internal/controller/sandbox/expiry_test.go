package sandbox

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

func TestExpiry(t *testing.T) {
	type result struct {
		// End is status.expiry.time, after the epoch. Zero means none.
		End time.Duration
		// Act is what the plan does to the Sandbox itself.
		Act   string
		Phase agentsv1.SandboxPhase
	}
	var (
		lease     = annotated(paddockv1.LeaseAnnotation, "5m")
		nextLease = annotated(paddockv1.NextLeaseAnnotation, "10s")
		pauses    = annotated(paddockv1.PauseAtExpiryAnnotation, "true")
		deletes   = func(o *observed) { o.sandbox.Spec.ShutdownPolicy = new(agentsv1.ShutdownPolicyDelete) }
		inAMinute = shutdown(time.Minute, agentsv1.ShutdownPolicyDelete)
		started   = all(running, reconciled)
		paused    = all(suspend, pending, snapshotOf("pod", yes), reconciled, noPod, reconciled)
		restored  = all(resume, running, fromP)
		finished  = all(endedAs(corev1.PodSucceeded, "", ""), reconciled)
		notLoaded = all(endedAs(corev1.PodFailed, paddockv1.PodReasonRestoreFailed, ""), reconciled)
		replaced  = func(o *observed) { o.sandbox.Annotations = nil }
		noImage   = all(starting, waiting("ErrImagePull", "denied"), reconciled)
		day       = 24 * time.Hour
	)
	for name, tc := range map[string]struct {
		given []given
		want  result
	}{
		"no end":                        {[]given{started}, result{Phase: "Running"}},
		"a lease that is no duration":   {[]given{annotated(paddockv1.LeaseAnnotation, "soon"), started}, result{Phase: "Running"}},
		"a lease starts at Ready":       {[]given{lease, starting, reconciled, later(time.Minute), running}, result{End: 6 * time.Minute, Phase: "Running"}},
		"a long lease starts at Ready":  {[]given{annotated(paddockv1.LeaseAnnotation, "1h"), starting, reconciled, later(time.Minute), running}, result{End: 61 * time.Minute, Phase: "Running"}},
		"a lease is not renewed":        {[]given{lease, started, later(time.Minute)}, result{End: 5 * time.Minute, Phase: "Running"}},
		"a lease ends":                  {[]given{lease, deletes, started, later(5 * time.Minute)}, result{End: 5 * time.Minute, Act: "delete", Phase: "Expired"}},
		"a lease ends, and it is kept":  {[]given{lease, started, later(time.Hour), reconciled, noPod}, result{End: 5 * time.Minute, Phase: "Expired"}},
		"a changed lease starts afresh": {[]given{lease, started, later(4 * time.Minute), annotated(paddockv1.LeaseAnnotation, "2m")}, result{End: 6 * time.Minute, Phase: "Running"}},
		"shutdownTime comes first":      {[]given{lease, inAMinute, started}, result{End: time.Minute, Phase: "Running"}},
		"a start that never ends":       {[]given{lease, deletes, noImage, later(startLimit)}, result{End: startLimit, Act: "delete", Phase: "Expired"}},

		"a pause stops the clock":        {[]given{lease, deletes, started, paused, later(day)}, result{Phase: "Paused"}},
		"a fixed end goes on in a pause": {[]given{inAMinute, started, paused, later(day)}, result{End: time.Minute, Act: "delete", Phase: "Expired"}},
		"a resume starts the lease":      {[]given{lease, inAMinute, started, paused, later(day), restored}, result{End: day + 5*time.Minute, Phase: "Running"}},
		"a resume that cannot start":     {[]given{lease, inAMinute, started, paused, resume, reconciled, later(day)}, result{Phase: "Starting"}},
		"a restore that fails late":      {[]given{lease, deletes, started, paused, restored, reconciled, notLoaded, later(day)}, result{Phase: "Failed"}},
		"and is then replaced":           {[]given{started, paused, restored, reconciled, notLoaded, replaced}, result{Act: "set " + paddockv1.PendingSnapshotAnnotation + "=p", Phase: "Failed"}},
		"a cancelled end stays so":       {[]given{lease, inAMinute, started, paused, later(day), restored, reconciled, annotated(paddockv1.LeaseAnnotation, "")}, result{Phase: "Running"}},
		"a new end after a resume":       {[]given{lease, inAMinute, started, paused, restored, reconciled, shutdown(day, agentsv1.ShutdownPolicyDelete)}, result{End: day, Phase: "Running"}},
		"a move keeps the clock":         {[]given{lease, started, pending, annotated(paddockv1.MoveAnnotation, "*"), snapshotOf("pod", ""), later(time.Minute)}, result{End: 5 * time.Minute, Phase: "Moving"}},

		"the next lease comes first":  {[]given{lease, nextLease, started}, result{End: 10 * time.Second, Phase: "Running"}},
		"a pause ends the next lease": {[]given{lease, nextLease, started, paused}, result{Act: "drop " + paddockv1.NextLeaseAnnotation, Phase: "Paused"}},

		"waiting to pause":                  {[]given{pauses, inAMinute, started}, result{End: time.Minute, Phase: "Running"}},
		"pause at expiry":                   {[]given{pauses, lease, started, later(time.Hour)}, result{End: 5 * time.Minute, Act: "pause", Phase: "Running"}},
		"a start finishes before the pause": {[]given{pauses, inAMinute, starting, reconciled, later(time.Hour)}, result{End: time.Minute, Phase: "Starting"}},
		"nothing to save":                   {[]given{pauses, inAMinute, noImage, later(time.Hour)}, result{End: time.Minute, Act: "suspend", Phase: "Failed"}},
		"a stalled resume is not suspended": {[]given{pauses, started, paused, resume, inAMinute, starting, fromP, waiting("ErrImagePull", "denied"), reconciled, later(time.Hour)}, result{End: time.Minute, Phase: "Failed"}},
		"finished, so it expires":           {[]given{pauses, inAMinute, started, finished, later(time.Hour)}, result{End: time.Minute, Act: "delete", Phase: "Expired"}},
		"finished, and stays expired":       {[]given{pauses, lease, started, finished, later(time.Hour), reconciled, noPod, reconciled}, result{End: 5 * time.Minute, Phase: "Expired"}},
	} {
		t.Run(name, func(t *testing.T) {
			o := situation(tc.given...)
			p := decide(o)
			status := report(o, p, nil, "")
			got := result{Act: actOn(o.sandbox, p), Phase: status.Phase}
			if e := status.Expiry; e != nil && e.Time != nil {
				got.End = e.Time.Sub(epoch)
				if left := e.Time.Sub(o.now); left > 0 && p.wake != left {
					t.Errorf("wakes in %s, but expires in %s", p.wake, left)
				}
			}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

// actOn says in a few words what a plan does to the Sandbox itself.
func actOn(sb *agentsv1.Sandbox, p plan) string {
	if len(p.remove) > 0 && p.remove[0] == sb {
		return "delete"
	}
	var acts []string
	for _, c := range p.update {
		next, ok := c.to.(*agentsv1.Sandbox)
		switch {
		case !ok:
			continue
		case !next.Spec.ShutdownTime.Equal(sb.Spec.ShutdownTime):
			return "rewrite shutdownTime"
		case next.Suspended() && !sb.Suspended() && paddockv1.PendingSnapshot(next) != "":
			return "pause"
		case next.Suspended() && !sb.Suspended():
			return "suspend"
		}
		for _, key := range []string{paddockv1.PendingSnapshotAnnotation, paddockv1.DiscardSnapshotAnnotation, paddockv1.NextLeaseAnnotation} {
			if value := next.Annotations[key]; value == "" && sb.Annotations[key] != "" {
				acts = append(acts, "drop "+key)
			} else if value != sb.Annotations[key] {
				acts = append(acts, "set "+key+"="+value)
			}
		}
	}
	return strings.Join(acts, ", ")
}
