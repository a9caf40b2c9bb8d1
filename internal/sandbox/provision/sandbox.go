package provision

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/controller/claim"
	"paddock.dev/paddock/internal/controller/template"
	"paddock.dev/paddock/internal/kube"
)

// FromTemplate starts a Sandbox cold from a template, under the template's NetworkPolicy, and
// returns it once it is Ready. If it fails, it deletes the Sandbox. An empty name is generated.
func FromTemplate(ctx context.Context, c client.WithWatch, namespace, name, templateName string) (*agentsv1.Sandbox, error) {
	t := &extv1.SandboxTemplate{}
	if err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: templateName}, t); err != nil {
		return nil, err
	}
	if err := template.EnsurePolicy(ctx, c, t); err != nil {
		return nil, err
	}
	sb := template.NewSandbox(t)
	if sb.Name = name; name == "" {
		sb.GenerateName = t.Name + "-"
	}
	return paddock.New(c).Start(ctx, sb, nil)
}

// NewClaim returns a claim on a pool, with a name to be generated, for the caller to add to and
// pass to Claim.
func NewClaim(pool client.ObjectKey) *extv1.SandboxClaim {
	return &extv1.SandboxClaim{
		Namespace: pool.Namespace, GenerateName: pool.Name + "-",
		Spec: extv1.SandboxClaimSpec{WarmPoolRef: extv1.SandboxWarmPoolRef{Name: pool.Name}},
	}
}

// Claim creates a claim and returns it once it is Ready, when its status names the Sandbox. As soon
// as something stands in the way, it deletes the claim and returns a NotReadyError.
func Claim(ctx context.Context, c client.WithWatch, request *extv1.SandboxClaim) (*extv1.SandboxClaim, error) {
	await := func() (*extv1.SandboxClaim, error) {
		return kube.Wait(ctx, c, request, func(current *extv1.SandboxClaim) (bool, error) {
			ready, obstacle := claim.Outcome(current)
			if obstacle != nil {
				return false, fmt.Errorf("cannot claim from pool %q: %w", request.Spec.WarmPoolRef.Name, &NotReadyError{obstacle.Reason, obstacle.Message})
			}
			return ready, nil
		})
	}
	return kube.CreateOrUndo(ctx, c, request, await, func(ctx context.Context, made *extv1.SandboxClaim) error {
		return c.Delete(ctx, made, client.Preconditions{UID: &made.UID})
	})
}
