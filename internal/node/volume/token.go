package volume

import (
	"cmp"
	"context"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"paddock.dev/paddock/internal/node/podenv"
)

const maxTokenAge = 24 * time.Hour

type token struct {
	value   string
	renewAt time.Time
}

// renew replaces t with a token that is valid only while the Pod exists.
func (m *Manager) renew(ctx context.Context, t *token, pod *corev1.Pod, spec *corev1.ServiceAccountTokenProjection) error {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		ExpirationSeconds: spec.ExpirationSeconds,
		BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID},
	}}
	if spec.Audience != "" {
		request.Spec.Audiences = []string{spec.Audience}
	}
	account := cmp.Or(pod.Spec.ServiceAccountName, "default")
	// Admission looks the Pod up in a cache, which may lack it or hold an earlier one of that name.
	early := func(err error) bool {
		return apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsConflict(err)
	}
	answer, err := podenv.OnceAllowed(ctx, early, func() (*authenticationv1.TokenRequest, error) {
		return m.client.CoreV1().ServiceAccounts(pod.Namespace).CreateToken(ctx, account, request, metav1.CreateOptions{})
	})
	if err != nil {
		return fmt.Errorf("requesting a token for ServiceAccount %q: %w", account, err)
	}
	// The lifetime granted is used, not the expiry, so that the two clocks need not agree.
	lifetime := time.Duration(*answer.Spec.ExpirationSeconds) * time.Second
	*t = token{value: answer.Status.Token, renewAt: m.clock.Now().Add(min(lifetime/5*4, maxTokenAge))}
	return nil
}
