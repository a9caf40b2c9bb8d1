package drain

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	"paddock.dev/paddock/internal/kube"
)

func TestAnEvictionOfAnEarlierPodMovesNothing(t *testing.T) {
	for uid, want := range map[string]answer{"pod": hold, "earlier": allow} {
		s := newScene()
		s.pod.UID, s.pod.Spec.NodeName = "pod", "here"
		s.pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(s.sb, agentsv1.GroupVersion.WithKind("Sandbox"))}
		c := fake.NewClientBuilder().WithScheme(kube.Scheme).WithObjects(s.node, s.sb, s.pod).WithStatusSubresource(s.sb).Build()
		got, err := Evictions{Client: c}.review(t.Context(), "", "box", metav1.NewPreconditionDeleteOptions(uid))
		sb, _ := kube.Find[agentsv1.Sandbox](t.Context(), c, "", "box")
		if err != nil || got != want || (heldOn(sb) != "") != (want == hold) {
			t.Errorf("%s: got %v and %v, and it is held on %q", uid, got, err, heldOn(sb))
		}
	}
}
