package pods

import (
	"context"
	"fmt"

	"connectrpc.com/connect"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	agentclient "paddock.dev/paddock/internal/agent/client"
	"paddock.dev/paddock/internal/agent/gen/agentv1"
	"paddock.dev/paddock/internal/kube"
)

// finishRestore does what a Pod's annotations ask of the processes that its first container has just
// restored, before the Pod is Ready. It uses only calls that the agent of every snapshot has.
func finishRestore(ctx context.Context, agent *agentclient.Client, pod *corev1.Pod, from paddock.SnapshotPurpose) error {
	unanswered := func(err error) bool { return !connect.IsWireError(err) }
	return kube.Retry(ctx, kube.Backoff, unanswered, func(ctx context.Context) error {
		if pod.Annotations[paddock.EndProcessesAnnotation] != "" {
			if _, err := agent.Container.EndSession(ctx, connect.NewRequest(&agentv1.EndSessionRequest{})); err != nil {
				return fmt.Errorf("ending the snapshot's processes: %w", err)
			}
		}
		if session := renamedSession(pod, from); session != nil {
			if _, err := agent.Container.SetSession(ctx, connect.NewRequest(session)); err != nil {
				return fmt.Errorf("setting the sandbox's name: %w", err)
			}
		}
		return nil
	})
}

// renamedSession returns what gives a copy its own name in place of its source's, or nil.
func renamedSession(pod *corev1.Pod, from paddock.SnapshotPurpose) *agentv1.SetSessionRequest {
	variable := pod.Annotations[paddock.NameVariableAnnotation]
	if variable == "" || from != paddock.PurposeFork && from != paddock.PurposeNamed {
		return nil
	}
	session := &agentv1.SetSessionRequest{Env: map[string]string{variable: pod.Name}, Merge: true}
	// A Pod that loses its memory goes back to a Named snapshot, and must then lack the session's ID,
	// since that is how the loss is noticed. Whoever creates such a sandbox sets the ID.
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && from == paddock.PurposeFork {
		session.Id = string(owner.UID)
	}
	return session
}
