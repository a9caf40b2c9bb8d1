package mcp

import (
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

func TestListAsksForNoSpares(t *testing.T) {
	c := fake.NewClientBuilder().WithScheme(kube.Scheme).WithObjects(
		&agentsv1.Sandbox{Namespace: "a", Name: "mine", Labels: map[string]string{"app": "web"}},
		&agentsv1.Sandbox{Namespace: "a", Name: "member", Labels: map[string]string{agentsv1.SandboxWarmPoolLabel: "pool"}},
		&agentsv1.Sandbox{Namespace: "a", Name: "builder", Labels: map[string]string{paddockv1.BuildTemplateLabel: "template"}},
	).Build()
	got, err := tools{kube: c}.list(t.Context(), "a", listInput{})
	if err != nil || len(got.Items) != 1 || got.Items[0].Sandbox != "mine" {
		t.Errorf("got %+v and %v", got, err)
	}
}
