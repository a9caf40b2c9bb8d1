package policy

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

func TestAnIsolatedPodNeverGetsTheDefaults(t *testing.T) {
	for value, want := range map[string]struct{ egress, ingress bool }{
		"":               {true, true},
		"Ingress":        {true, false},
		"Egress":         {false, true},
		"Ingress,Egress": {},
		"misspelt":       {},
	} {
		s, k := cluster(), newKernel()
		s.SetPolicy(Compile(parse(t, "open", "{policyTypes: [Ingress, Egress], ingress: [{}], egress: [{}]}")))
		pod := &corev1.Pod{Namespace: "a", Labels: s.pods["web"].Labels, Annotations: map[string]string{paddockv1.IsolatedAnnotation: value}}
		s.SetPod("web", Local(pod, addrs["web"]))
		check := func(when string, egress, ingress bool) {
			out := k.accepts(string(Egress), packet{addrs["web"], addrs["internet"], tcp, 80})
			in := k.accepts(string(Ingress), packet{addrs["db"], addrs["web"], tcp, 80})
			if out != egress || in != ingress {
				t.Errorf("%q %s: egress is %t and ingress %t, want %t and %t", value, when, out, in, egress, ingress)
			}
		}
		k.apply(t, s.Whole())
		check("under a policy", true, true)
		s.DeletePolicy("a", "open")
		k.apply(t, s.Next())
		check("without one", want.egress, want.ingress)
	}
}
