// Package probe runs a container's probes and hooks.
package probe

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// ErrInconclusive is a check's result when it says nothing about the container.
var ErrInconclusive = errors.New("inconclusive")

// firstRetry is how soon a probe that has never passed is tried again. The kubelet waits a whole
// period, which would add seconds to every start.
const firstRetry = 10 * time.Millisecond

// Watch runs check as spec says, and calls verdict each time the thresholds give a new one: with nil
// for a pass. It returns when ctx ends or verdict returns false.
func Watch(ctx context.Context, spec *corev1.Probe, delay time.Duration, check func(context.Context) error, verdict func(error) bool) {
	t := tally{spec: spec}
	for timer := time.NewTimer(delay); ; timer.Reset(t.wait()) {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		}
		attempt, cancel := context.WithTimeout(ctx, seconds(spec.TimeoutSeconds))
		err := check(attempt)
		cancel()
		if ctx.Err() != nil {
			return
		}
		if t.add(err, time.Now()) && !verdict(err) {
			return
		}
	}
}

// tally turns results into verdicts.
type tally struct {
	spec *corev1.Probe

	passes, failures int32
	lastCounted      time.Time
	everPassed       bool
	retry            time.Duration
}

// add counts a result, and reports whether it is a new verdict. Early retries can only pass a
// probe: failures count once a period, so the thresholds allow as much time as on a kubelet.
func (t *tally) add(result error, now time.Time) bool {
	switch {
	case errors.Is(result, ErrInconclusive):
		return false
	case result == nil:
		t.passes, t.failures, t.everPassed = t.passes+1, 0, true
		return t.passes == t.spec.SuccessThreshold
	case !t.everPassed && now.Sub(t.lastCounted) < seconds(t.spec.PeriodSeconds):
		return false
	}
	t.passes, t.failures, t.lastCounted = 0, t.failures+1, now
	return t.failures == t.spec.FailureThreshold
}

func (t *tally) wait() time.Duration {
	period := seconds(t.spec.PeriodSeconds)
	if t.everPassed {
		return period
	}
	t.retry = min(max(t.retry+t.retry/4, firstRetry), period)
	return t.retry
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }
