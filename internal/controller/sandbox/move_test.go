package sandbox

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// movingTo has "p" pending, in a cluster of the Pod's node and one named "there".
func movingTo(node string) given {
	return func(o *observed) {
		pending(o)
		o.sandbox.Annotations[paddockv1.MoveAnnotation] = node
		ready := corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}}
		o.nodes = []corev1.Node{{Name: "there", Status: ready}, {Name: "node", Status: ready}}
	}
}

func homeGone(o *observed) { o.nodes = o.nodes[:1] }

func TestDecideMove(t *testing.T) {
	const notReady, ready = "DependenciesNotReady", "DependenciesReady"
	var (
		away, back = movingTo("there"), movingTo("node")
		taken      = snapshotOf("old", yes)
		there      = func(o *observed) { fromP(o); o.existingPod.Spec.NodeName = "there" }
		unrestored = endedAs(corev1.PodFailed, paddockv1.PodReasonRestoreFailed, "")
		noRoom     = podHas(corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: "Unschedulable"})
	)
	for name, tc := range map[string]struct {
		given []given
		want  outcome
	}{
		"begins":            {[]given{running, held, away}, outcome{Writes: "+SandboxSnapshot", Step: capture, Holder: "pod", Ready: notReady}},
		"no such node":      {[]given{running, held, movingTo("x")}, outcome{Step: abort, Holder: "pod", Ready: ready, True: "MoveFailed=Unschedulable"}},
		"no policy":         {[]given{policyMissing, running, held, away}, outcome{Step: abort, Holder: "pod", Ready: ready, True: "MoveFailed=NetworkPolicyMissing NetworkPolicyMissing=NetworkPolicyMissing"}},
		"capture fails":     {[]given{running, held, away, snapshotOf("pod", no)}, outcome{Step: abort, Holder: "pod", Ready: ready, True: "MoveFailed=Why"}},
		"saved":             {[]given{running, held, away, recorded(agentsv1.MemorySaving), snapshotOf("pod", yes)}, outcome{Writes: "-Pod", Step: saved, Holder: "pod", Ready: notReady}},
		"source is ending":  {[]given{running, held, dying, away, snapshotOf("pod", yes)}, outcome{Step: saving, Holder: "pod", Ready: notReady}},
		"source has ended":  {[]given{held, away, snapshotOf("pod", yes)}, outcome{Writes: "+Pod", Ready: notReady}},
		"arrived":           {[]given{running, there, away, taken, podIs(paddockv1.PodRestored)}, outcome{Step: release, Holder: "pod", Ready: ready}},
		"no room":           {[]given{starting, there, away, taken, noRoom}, outcome{Step: turnBack, Ready: notReady, True: "MoveFailed=Unschedulable"}},
		"no image":          {[]given{starting, there, away, taken, waiting("ErrImagePull", "")}, outcome{Step: turnBack, Ready: notReady, True: "MoveFailed=ErrImagePull"}},
		"another CPU":       {[]given{starting, there, away, taken, unrestored}, outcome{Step: turnBack, Ready: notReady, True: "MoveFailed=RestoreFailed"}},
		"turned back":       {[]given{starting, there, back, taken, unrestored}, outcome{Writes: "-Pod", Ready: notReady}},
		"ran after all":     {[]given{running, there, back, taken}, outcome{Holder: "pod", Ready: ready}},
		"returning":         {[]given{starting, fromP, back, taken}, outcome{Ready: notReady}},
		"fails at home too": {[]given{starting, fromP, back, taken, unrestored}, outcome{Ready: "RestoreFailed", True: "Stalled=RestoreFailed"}},
		"no way back":       {[]given{starting, there, away, taken, homeGone, unrestored}, outcome{Ready: "RestoreFailed", True: "Stalled=RestoreFailed"}},
		"home went since":   {[]given{starting, there, back, taken, homeGone}, outcome{Ready: notReady}},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(tc.want, outcomeOf(situation(tc.given...))); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestPlace(t *testing.T) {
	purpose := func(p paddockv1.SnapshotPurpose) given { return func(o *observed) { o.snapshot.Spec.Purpose = p } }
	for name, tc := range map[string]struct {
		given []given
		want  string
	}{
		"resume":         {nil, "prefer node;prefer copy;"},
		"fork":           {[]given{purpose(paddockv1.PurposeFork)}, "In node;"},
		"named":          {[]given{purpose(paddockv1.PurposeNamed)}, ""},
		"move":           {[]given{movingTo("there")}, "In there;"},
		"move anywhere":  {[]given{movingTo("*")}, "NotIn node;"},
		"move, fetching": {[]given{movingTo("*"), func(o *observed) { o.snapshot.AssignTo("there") }}, "NotIn node;prefer there;"},
		"return":         {[]given{movingTo("node")}, "node"},
		"return to none": {[]given{movingTo("node"), homeGone}, "prefer node;prefer copy;"},
	} {
		o := situation(append([]given{snapshotOf("old", yes)}, tc.given...)...)
		o.snapshot.Status.Copies = []string{"node", "copy"}
		spec := place(newPod(o.sandbox, o.snapshot), o).Spec
		got, affinity := spec.NodeName, nodeAffinity(&spec)
		if required := affinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
			field := required.NodeSelectorTerms[0].MatchFields[0]
			got += string(field.Operator) + " " + field.Values[0] + ";"
		}
		for _, term := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
			got += "prefer " + term.Preference.MatchFields[0].Values[0] + ";"
		}
		if got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
