package sandbox

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

func TestTypedStatus(t *testing.T) {
	var (
		started  = all(running, reconciled)
		pausing  = all(started, suspend, pending, reconciled)
		paused   = all(pausing, snapshotOf("pod", yes), reconciled, noPod, reconciled)
		moving   = all(started, pending, annotated(paddockv1.MoveAnnotation, "*"), snapshotOf("pod", ""), reconciled)
		moved    = all(moving, snapshotOf("pod", yes), noPod, reconciled)
		restored = all(running, fromP, podIs(paddockv1.PodRestored))
		replaced = func(o *observed) { o.sandbox.Annotations = nil; resume(o) }
		discard  = annotated(paddockv1.DiscardSnapshotAnnotation, "p")
		due      = all(annotated(paddockv1.PauseAtExpiryAnnotation, "true"), shutdown(-time.Second, agentsv1.ShutdownPolicyDelete))
		noRoom   = podHas(corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: "Unschedulable"})
	)
	const pendingKey, discardKey = paddockv1.PendingSnapshotAnnotation, paddockv1.DiscardSnapshotAnnotation
	// Each result is the phase, the memory, the last operation, and what is done to the Sandbox itself.
	for name, tc := range map[string]struct {
		given []given
		want  string
	}{
		"new":           {nil, "Starting | | Start InProgress |"},
		"running":       {[]given{started}, "Running | Live | Start Succeeded |"},
		"on a kubelet":  {[]given{kubelet, started}, "Running | | Start Succeeded |"},
		"no image":      {[]given{starting, waiting("ErrImagePull", "x")}, "Failed | | Start Failed ErrImagePull |"},
		"image found":   {[]given{starting, waiting("ErrImagePull", "x"), reconciled, running}, "Running | Live | Start Succeeded |"},
		"no room":       {[]given{starting, noRoom}, "Unschedulable | | Start Failed Unschedulable |"},
		"completed":     {[]given{started, endedAs(corev1.PodSucceeded, "", "")}, "Completed | | Start Succeeded |"},
		"failed":        {[]given{started, endedAs(corev1.PodFailed, "", "")}, "Failed | | Start Succeeded |"},
		"suspending":    {[]given{started, suspend}, "Suspending | | Start Succeeded |"},
		"suspended":     {[]given{started, suspend, reconciled, noPod}, "Suspended | | Start Succeeded |"},
		"made so":       {[]given{suspend}, "Suspended | | |"},
		"started again": {[]given{suspend, reconciled, resume}, "Starting | | Resume InProgress |"},

		"pausing":         {[]given{pausing}, "Pausing | Saving p | Pause p InProgress |"},
		"paused":          {[]given{paused}, "Paused | Saved p | Pause p Succeeded |"},
		"pause at expiry": {[]given{due, pausing}, "Pausing | Saving p | Pause p atExpiry InProgress |"},
		"pause fails":     {[]given{pausing, snapshotOf("pod", no)}, "Pausing | Live | Pause p Failed Why |"},
		"and it runs on":  {[]given{pausing, snapshotOf("pod", no), reconciled, replaced}, "Running | Live | Pause p Failed Why |"},
		"same name again": {[]given{pausing, snapshotOf("pod", no), reconciled, replaced, reconciled, suspend, pending, snapshotOf("pod", "")}, "Pausing | Saving p | Pause p InProgress |"},
		"pause overtaken": {[]given{pausing, resume, snapshotOf("pod", yes), reconciled, noPod}, "Starting | Saved p | Resume p InProgress |"},

		"resuming":      {[]given{paused, resume}, "Starting | Saved p | Resume p InProgress |"},
		"loading pages": {[]given{paused, resume, running, fromP}, "Running | Restoring p | Resume p Succeeded |"},
		"resumed":       {[]given{paused, resume, restored}, "Running | Live | Resume p Succeeded |"},
		"restore fails": {[]given{paused, resume, starting, fromP, endedAs(corev1.PodFailed, paddockv1.PodReasonRestoreFailed, "")}, "Failed | Saved p | Resume p Failed RestoreFailed |"},

		"moving":       {[]given{moving}, "Moving | Saving p | Move p InProgress |"},
		"between Pods": {[]given{moved}, "Moving | Saved p | Move p InProgress |"},
		"moved":        {[]given{moved, restored}, "Running | Live | Move p Succeeded |"},
		"move fails":   {[]given{moving, snapshotOf("pod", no)}, "Running | Live | Move p Failed Why |"},

		"replaced while paused":  {[]given{paused, replaced}, "Starting | Saved p | Resume p InProgress | set " + pendingKey + "=p"},
		"replaced while saving":  {[]given{pausing, snapshotOf("pod", ""), replaced}, "Starting | Saving p | Pause p InProgress | set " + pendingKey + "=p"},
		"an older snapshot":      {[]given{paused, annotated(pendingKey, "golden")}, "Paused | Saved p | Pause p Succeeded | set " + pendingKey + "=p"},
		"discarded":              {[]given{paused, discard}, "Suspended | | Pause p Succeeded |"},
		"the request is used up": {[]given{paused, discard, reconciled}, "Suspended | | Pause p Succeeded | drop " + pendingKey + ", drop " + discardKey},
		"another is discarded":   {[]given{paused, annotated(discardKey, "q")}, "Paused | Saved p | Pause p Succeeded | drop " + discardKey},

		"paused by an earlier release": {[]given{suspend, pending, snapshotOf("old", yes)}, "Paused | Saved p | |"},
	} {
		t.Run(name, func(t *testing.T) {
			o := situation(tc.given...)
			p := decide(o)
			status := report(o, p, nil, "")
			memory, op := ptr.Deref(status.Memory, agentsv1.Memory{}), ptr.Deref(status.LastOperation, agentsv1.Operation{})
			got := fmt.Sprintln(status.Phase, "|", memory.State, memory.Snapshot, "|",
				op.Type, op.Snapshot, map[bool]string{true: "atExpiry"}[op.AtExpiry], op.Result, op.Reason, "|", actOn(o.sandbox, p))
			if got = strings.Join(strings.Fields(got), " "); got != tc.want {
				t.Errorf("got  %s\nwant %s", got, tc.want)
			}
		})
	}
}

func TestOrigin(t *testing.T) {
	purpose := func(purpose paddockv1.SnapshotPurpose) given {
		return all(pending, snapshotOf("other", yes), func(o *observed) { o.snapshot.Spec.Purpose = purpose })
	}
	fork := all(annotated(paddockv1.ForkedFromAnnotation, "source"), purpose(paddockv1.PurposeFork))
	for name, tc := range map[string]struct {
		given []given
		want  *agentsv1.Origin
	}{
		"an image":                 {},
		"a template":               {[]given{annotated(agentsv1.SandboxTemplateRefAnnotation, "t")}, &agentsv1.Origin{Template: "t"}},
		"a snapshot":               {[]given{purpose(paddockv1.PurposeNamed)}, &agentsv1.Origin{Snapshot: "p"}},
		"a pause is no origin":     {[]given{purpose(paddockv1.PurposePause)}, nil},
		"nor what it cannot start": {[]given{running, held, purpose(paddockv1.PurposeNamed)}, nil},
		"a fork":                   {[]given{fork}, &agentsv1.Origin{Sandbox: "source", Snapshot: "p"}},
		"annotations dropped":      {[]given{fork, reconciled, func(o *observed) { o.sandbox.Annotations, o.snapshot = nil, nil }}, &agentsv1.Origin{Sandbox: "source", Snapshot: "p"}},
	} {
		o := situation(tc.given...)
		if diff := cmp.Diff(tc.want, report(o, decide(o), nil, "").Origin); diff != "" {
			t.Errorf("%s: (-want +got):\n%s", name, diff)
		}
	}
}
