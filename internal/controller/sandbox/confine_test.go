package sandbox

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/confinement"
)

func confined(o *observed) {
	o.verdict.Confinement.Egress = &agentsv1.Isolation{Policies: []string{"deny"}}
}

func policyMissing(o *observed) {
	confined(o)
	o.verdict.Missing, o.verdict.Refusal = "gone", &confinement.Refusal{Reason: agentsv1.SandboxReasonNetworkPolicyMissing, Message: "gone"}
}

func TestConfinementIsWrittenWhereverTheSandboxGoes(t *testing.T) {
	for name, givens := range map[string][]given{
		"a new Pod":          {confined},
		"a running Pod":      {running, held, confined},
		"a pause":            {running, held, suspend, pending, confined},
		"an expired Sandbox": {shutdown(0, agentsv1.ShutdownPolicyRetain), confined},
	} {
		o := situation(givens...)
		p := decide(o)
		want, written := &o.verdict.Confinement, p.create
		for _, c := range p.update {
			written = append(written, c.to)
		}
		if diff := cmp.Diff(want, report(o, p, nil, "").Confinement); diff != "" || (len(written) == 1) == o.expired() {
			t.Errorf("%s: %d objects are written, and in status (-want +got):\n%s", name, len(written), diff)
		}
		for _, obj := range written {
			if pod, ok := obj.(*corev1.Pod); ok && pod.Annotations[paddockv1.IsolatedAnnotation] != "Egress" {
				t.Errorf("%s has the annotations %v", name, pod.Annotations)
			}
			if snap, ok := obj.(*paddockv1.SandboxSnapshot); ok && !cmp.Equal(snap.Confinement(), want) {
				t.Errorf("%s records %+v", name, snap.Confinement())
			}
		}
	}
}
