package pods

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
	agentclient "paddock.dev/paddock/internal/agent/client"
	"paddock.dev/paddock/internal/agent/gen/agentv1"
	"paddock.dev/paddock/internal/kube"
)

// A session is the variables, user and directory that E2B or a built template gives a sandbox's commands.
// Only the agent's memory has it, so each snapshot gets a copy for a start from its files alone.

const (
	sessionFile = "session"
	// sessionTimeout keeps a capture from waiting for an agent that is short of memory or CPU.
	sessionTimeout = time.Second
)

// refreshSession keeps the last that is known if the agent does not answer, or is too old to.
func (s *sandbox) refreshSession(ctx context.Context) {
	if s.w.current().frozenBy != "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, sessionTimeout)
	defer cancel()
	if reply, err := s.containers[0].agent.Container.GetSession(ctx, connect.NewRequest(&agentv1.GetSessionRequest{})); err == nil {
		if encoded, err := proto.Marshal(reply.Msg.GetSession()); err == nil {
			s.session.Store(&encoded)
		}
	}
}

func writeSession(dir string, encoded []byte) error {
	if len(encoded) == 0 {
		return nil
	}
	return os.WriteFile(filepath.Join(dir, sessionFile), encoded, 0o600)
}

func readSession(dir string) ([]byte, error) {
	encoded, err := os.ReadFile(filepath.Join(dir, sessionFile))
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	return encoded, err
}

// finishRestore prepares the agent of a Pod's first container, before the Pod is Ready. It uses only calls
// that the agent of every snapshot has.
func finishRestore(ctx context.Context, agent *agentclient.Client, pod *corev1.Pod, r record) error {
	var sessions []*agentv1.SetSessionRequest
	if r.FromFiles && len(r.Session) > 0 {
		sessions = append(sessions, &agentv1.SetSessionRequest{})
		if err := proto.Unmarshal(r.Session, sessions[0]); err != nil {
			return fmt.Errorf("reading the snapshot's session: %w", err)
		}
	}
	if renamed := renamedSession(pod, r.RestoredFrom); renamed != nil {
		sessions = append(sessions, renamed)
	}
	unanswered := func(err error) bool { return !connect.IsWireError(err) }
	return kube.Retry(ctx, kube.Backoff, unanswered, func(ctx context.Context) error {
		if r.EndsProcesses {
			if _, err := agent.Container.EndSession(ctx, connect.NewRequest(&agentv1.EndSessionRequest{})); err != nil {
				return fmt.Errorf("ending the snapshot's processes: %w", err)
			}
		}
		for _, session := range sessions {
			if _, err := agent.Container.SetSession(ctx, connect.NewRequest(session)); err != nil {
				return fmt.Errorf("setting the sandbox's variables: %w", err)
			}
		}
		return nil
	})
}

// renamedSession returns what gives a copy its own name in place of its source's, or nil.
func renamedSession(pod *corev1.Pod, from paddock.SnapshotPurpose) *agentv1.SetSessionRequest {
	variable := pod.Annotations[paddock.NameVariableAnnotation]
	isRollback := from != "" && pod.Annotations[paddock.RollbackFromAnnotation] != ""
	if variable == "" || from != paddock.PurposeFork && from != paddock.PurposeNamed && !isRollback {
		return nil
	}
	session := &agentv1.SetSessionRequest{Env: map[string]string{variable: pod.Name}, Merge: true}
	// A Pod that loses its memory goes back to a Named snapshot, and must then lack the session's ID,
	// since that is how the loss is noticed. Whoever creates such a sandbox sets the ID.
	if owner, ok := ownerOf(pod); ok && (from == paddock.PurposeFork || isRollback) {
		session.Id = string(owner.UID)
	}
	return session
}
