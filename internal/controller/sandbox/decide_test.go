package sandbox

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

// outcome is a plan and its status, in brief.
type outcome struct {
	Writes string
	Step   step
	Holder types.UID
	Wake   time.Duration
	// Ready is that condition's reason, and True lists the other conditions that are True.
	Ready, True string
}

func outcomeOf(o observed) outcome {
	p := decide(o)
	var writes, others []string
	for _, obj := range p.remove {
		writes = append(writes, "-"+strings.Fields(kube.Describe(obj))[0])
	}
	for _, c := range p.update {
		writes = append(writes, "~"+strings.Fields(kube.Describe(c.to))[0])
	}
	for _, obj := range p.create {
		writes = append(writes, "+"+strings.Fields(kube.Describe(obj))[0])
	}
	status := report(o, p, nil, "cluster.local")
	for _, c := range status.Conditions[1:] {
		if c.Status == yes {
			others = append(others, c.Type+"="+c.Reason)
		}
	}
	return outcome{strings.Join(writes, " "), p.step, status.PodUID, p.wake, status.Conditions[0].Reason, strings.Join(others, " ")}
}

func TestDecide(t *testing.T) {
	const (
		notReady, ready, suspended, expired = "DependenciesNotReady", "DependenciesReady", "SandboxSuspended", "SandboxExpired"
		isSuspended, lost                   = "Suspended=PodTerminated", "StateLost=PodLost"
		pauseFailed                         = "PauseFailed=SourceUnavailable"
	)
	var (
		retained    = shutdown(0, agentsv1.ShutdownPolicyRetain)
		failed      = endedAs(corev1.PodFailed, "", "")
		unrestored  = endedAs(corev1.PodFailed, paddockv1.PodReasonRestoreFailed, "")
		inherited   = func(o *observed) { o.existingPod.OwnerReferences[0].UID = "earlier" }
		extraPod    = func(o *observed) { o.extraPods = []string{"other"} }
		named       = func(o *observed) { o.snapshot.Spec.Purpose = paddockv1.PurposeNamed }
		replacement = func(o *observed) { o.existingPod.UID = "next" }
		otherClaim  = func(o *observed) { o.claims = map[string]*corev1.PersistentVolumeClaim{"data-sb": {}} }
		templated   = func(o *observed) {
			o.sandbox.Spec.PodTemplate.ObjectMeta.Annotations = map[string]string{paddockv1.SnapshotAnnotation: "p"}
		}
		recreations = func(n int32) given { return func(o *observed) { o.sandbox.Status.Recreations = n } }
	)
	for name, tc := range map[string]struct {
		given []given
		want  outcome
	}{
		"new":                     {nil, outcome{Writes: "+Pod", Ready: notReady}},
		"new with everything":     {[]given{wantClaim, wantService(true)}, outcome{Writes: "+PersistentVolumeClaim +Pod +Service", Ready: notReady}},
		"running":                 {[]given{running}, outcome{Holder: "pod", Ready: ready}},
		"running on a kubelet":    {[]given{running, kubelet}, outcome{Ready: ready}},
		"service kept when unset": {[]given{running, ownService}, outcome{Holder: "pod", Ready: ready}},
		"service removed":         {[]given{running, ownService, wantService(false)}, outcome{Writes: "-Service", Holder: "pod", Ready: ready}},
		"adoptable pod":           {[]given{running, unowned}, outcome{Writes: "~Pod", Holder: "pod", Ready: ready}},
		"foreign pod":             {[]given{running, unowned, unlabelled}, outcome{Wake: foreignRecheck, Ready: "ReconcilerError", True: "Stalled=NameTaken"}},
		"foreign pod, suspended":  {[]given{running, unowned, unlabelled, suspend}, outcome{Ready: suspended}},
		"foreign claim":           {[]given{wantClaim, otherClaim}, outcome{Wake: foreignRecheck, Ready: "ReconcilerError", True: "Stalled=NameTaken"}},
		"predecessor's pod":       {[]given{running, inherited}, outcome{Wake: foreignRecheck, Ready: notReady}},
		"two pods":                {[]given{running, extraPod}, outcome{Holder: "pod", Ready: "MultiplePods", True: "Stalled=MultiplePods"}},

		"suspending": {[]given{running, held, suspend}, outcome{Writes: "-Pod", Ready: suspended}},
		"suspended":  {[]given{suspend}, outcome{Ready: suspended, True: isSuspended}},

		"not yet expired":   {[]given{running, shutdown(time.Hour, agentsv1.ShutdownPolicyDelete)}, outcome{Holder: "pod", Wake: time.Hour, Ready: ready}},
		"expired, deleted":  {[]given{shutdown(0, agentsv1.ShutdownPolicyDelete)}, outcome{Writes: "-Sandbox", Ready: expired}},
		"expired, retained": {[]given{running, held, ownService, retained}, outcome{Writes: "-Pod -Service", Ready: expired}},
		"expired, paused":   {[]given{suspend, pending, snapshotOf("pod", yes), retained}, outcome{Ready: expired, True: isSuspended}},
		"expired, pausing":  {[]given{running, held, suspend, pending, snapshotOf("pod", ""), retained}, outcome{Step: saving, Holder: "pod", Ready: expired}},

		"succeeded":           {[]given{running, held, endedAs(corev1.PodSucceeded, "", "")}, outcome{Holder: "pod", Ready: "PodSucceeded", True: "Finished=PodSucceeded"}},
		"failed":              {[]given{starting, failed}, outcome{Ready: "PodFailed", True: "Finished=PodFailed"}},
		"first backoff":       {[]given{starting, failed, recreate}, outcome{Wake: 5 * time.Second, Ready: notReady}},
		"third backoff":       {[]given{starting, failed, recreate, recreations(2)}, outcome{Wake: 20 * time.Second, Ready: notReady}},
		"longest backoff":     {[]given{starting, failed, recreate, recreations(99)}, outcome{Wake: 5 * time.Minute, Ready: notReady}},
		"backoff over":        {[]given{starting, failed, recreate, later(5 * time.Second)}, outcome{Writes: "-Pod", Ready: notReady}},
		"pod being deleted":   {[]given{running, held, dying}, outcome{Ready: "PodTerminating", True: lost}},
		"pod deleted":         {[]given{held}, outcome{Writes: "+Pod", Ready: notReady, True: lost}},
		"pod replaced":        {[]given{running, held, replacement}, outcome{Holder: "next", Ready: ready, True: lost}},
		"processes restarted": {[]given{running, held, podIs(paddockv1.PodStateLost)}, outcome{Holder: "pod", Ready: ready, True: "StateLost=ProcessesRestarted"}},

		"pause begins":           {[]given{running, held, suspend, pending}, outcome{Writes: "+SandboxSnapshot", Step: capture, Holder: "pod", Ready: suspended}},
		"pause is saving":        {[]given{running, held, suspend, pending, snapshotOf("pod", "")}, outcome{Step: saving, Holder: "pod", Ready: suspended}},
		"pause is saved":         {[]given{running, held, suspend, pending, recorded(agentsv1.MemorySaving), snapshotOf("pod", yes)}, outcome{Writes: "-Pod", Step: saved, Holder: "pod", Ready: suspended}},
		"pause overtaken":        {[]given{running, held, pending, recorded(agentsv1.MemorySaving), snapshotOf("pod", yes)}, outcome{Writes: "-Pod", Step: saved, Holder: "pod", Ready: notReady}},
		"paused":                 {[]given{held, suspend, pending, snapshotOf("pod", yes)}, outcome{Ready: suspended, True: isSuspended}},
		"saved, not recorded":    {[]given{running, held, suspend, pending, snapshotOf("pod", yes)}, outcome{Step: saving, Holder: "pod", Ready: suspended}},
		"pause fails":            {[]given{running, held, suspend, pending, snapshotOf("pod", no)}, outcome{Step: abort, Holder: "pod", Ready: suspended, True: "PauseFailed=Why"}},
		"pause on a kubelet":     {[]given{running, kubelet, suspend, pending}, outcome{Step: abort, Ready: suspended, True: pauseFailed}},
		"pause of another pod":   {[]given{running, held, suspend, pending, snapshotOf("other", yes)}, outcome{Step: abort, Holder: "pod", Ready: suspended, True: pauseFailed}},
		"pause with an old copy": {[]given{running, held, suspend, pending, snapshotOf("pod", yes), named}, outcome{Step: abort, Holder: "pod", Ready: suspended, True: pauseFailed}},
		"pod lost while saving":  {[]given{held, suspend, pending, snapshotOf("pod", "")}, outcome{Step: saving, Holder: "pod", Ready: suspended}},
		"pod lost unsaved":       {[]given{held, suspend, pending, snapshotOf("pod", no)}, outcome{Step: abort, Holder: "pod", Ready: suspended, True: pauseFailed + " " + lost}},

		"resume":                   {[]given{pending, snapshotOf("old", yes)}, outcome{Writes: "+Pod", Ready: notReady}},
		"annotation dropped":       {[]given{recorded(agentsv1.MemorySaved), snapshotOf("old", yes)}, outcome{Writes: "~Sandbox +Pod", Ready: notReady}},
		"start during the capture": {[]given{pending, snapshotOf("old", "")}, outcome{Writes: "+Pod", Ready: notReady}},
		"snapshot missing":         {[]given{pending}, outcome{Ready: "SnapshotNotFound", True: "Stalled=SnapshotNotFound"}},
		"template's is missing":    {[]given{templated}, outcome{Ready: "SnapshotNotFound", True: "Stalled=SnapshotNotFound"}},
		"snapshot failed":          {[]given{pending, snapshotOf("old", no)}, outcome{Ready: "SnapshotFailed", True: "Stalled=SnapshotFailed"}},
		"pages still loading":      {[]given{running, fromP, pending}, outcome{Holder: "pod", Ready: ready}},
		"restored":                 {[]given{running, fromP, pending, podIs(paddockv1.PodRestored)}, outcome{Step: release, Holder: "pod", Ready: ready}},
		"restored, not reported":   {[]given{starting, fromP, pending, podIs(paddockv1.PodRestored)}, outcome{Holder: "pod", Ready: notReady}},
		"suspended while loading":  {[]given{running, fromP, pending, suspend}, outcome{Step: release, Holder: "pod", Ready: suspended}},
		"suspended before running": {[]given{starting, fromP, pending, suspend}, outcome{Writes: "-Pod", Ready: suspended}},
		"pod lost while loading":   {[]given{held, pending, snapshotOf("old", yes)}, outcome{Step: release, Holder: "pod", Ready: notReady, True: lost}},
		"restore failed":           {[]given{starting, fromP, pending, unrestored}, outcome{Ready: "RestoreFailed", True: "Stalled=RestoreFailed"}},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(tc.want, outcomeOf(situation(tc.given...))); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestMessages(t *testing.T) {
	startError := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 128, Reason: "StartError", Message: "x not found"}}
	crashing := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
	unschedulable := func(message string) given {
		return podHas(corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: "Unschedulable", Message: message})
	}
	for want, givens := range map[string][]given{
		"Ready True DependenciesReady: Pod is Ready":                                                             {running},
		"Ready True DependenciesReady: Pod is Ready; Service Exists":                                             {running, ownService},
		"Ready False SandboxSuspended: Sandbox is suspending":                                                    {running, suspend},
		"Ready False SandboxSuspended: Sandbox is suspended":                                                     {suspend},
		"Ready False SandboxExpired: Sandbox has expired":                                                        {shutdown(0, agentsv1.ShutdownPolicyRetain)},
		"Suspended False NotSuspended: Sandbox is not suspended":                                                 {},
		"Suspended False PodNotTerminated: Pod is terminating. Sandbox is suspending":                            {running, suspend},
		"Suspended True PodTerminated: Pod has been terminated. Sandbox is suspended":                            {suspend},
		"Suspended False PodNotOwned: Refused to delete pod because it is not owned by this sandbox":             {running, unowned, unlabelled, suspend},
		"PodScheduled False PodAbsent: Sandbox has no backing Pod":                                               {suspend},
		"PodScheduled Unknown PodSchedulingUnknown: ":                                                            {starting},
		"PodScheduled True PodScheduled: ":                                                                       {starting, podIs(corev1.PodScheduled)},
		`Ready False DependenciesNotReady: Container "c" is waiting: Pulling: 3 of 9 MiB`:                        {starting, waiting("Pulling", "3 of 9 MiB")},
		`Stalled True ErrImagePull: Container "c" is waiting: ErrImagePull: denied`:                              {starting, waiting("ErrImagePull", "denied")},
		`Stalled True StartError: Pod is not Ready: container "c" exited with code 128: StartError: x not found`: {starting, container(corev1.ContainerStatus{State: crashing, LastTerminationState: startError})},
		"Stalled True Unschedulable: Pod is not scheduled: Unschedulable: full":                                  {starting, unschedulable("full")},
		"Ready False PodFailed: Pod failed: Unsupported: spec.hostPID":                                           {starting, endedAs(corev1.PodFailed, "Unsupported", "spec.hostPID")},
	} {
		o := situation(givens...)
		got := "absent"
		for _, c := range report(o, decide(o), nil, "").Conditions {
			if c.Type == strings.Fields(want)[0] {
				got = fmt.Sprintf("%s %s %s: %s", c.Type, c.Status, c.Reason, c.Message)
			}
		}
		if got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}

func TestHoldBack(t *testing.T) {
	wasReady := func(o *observed) { o.sandbox.Status.Conditions = []metav1.Condition{{Type: "Ready", Status: yes}} }
	reported := func(o *observed) { o.existingPod.Status.StartTime = &metav1.Time{Time: epoch} }
	for name, tc := range map[string]struct {
		given []given
		want  time.Duration
	}{
		"no pod yet":     {nil, startGrace},
		"new pod":        {[]given{starting, reported, waiting("ContainerCreating", ""), later(time.Second)}, time.Second},
		"queued pod":     {[]given{starting, later(time.Second)}, queueGrace - time.Second},
		"on a kubelet":   {[]given{starting, kubelet, later(time.Second)}, time.Second},
		"slow pod":       {[]given{starting, later(time.Minute)}, 0},
		"news":           {[]given{starting, waiting("Pulling", "1 MiB")}, 0},
		"ready":          {[]given{running}, 0},
		"was ready":      {[]given{wasReady}, 0},
		"memory is lost": {[]given{held}, 0},
	} {
		o := situation(tc.given...)
		if got := statusDelay(o, decide(o), nil, report(o, decide(o), nil, "")); got != tc.want {
			t.Errorf("%s: held back for %v, want %v", name, got, tc.want)
		}
	}
}
