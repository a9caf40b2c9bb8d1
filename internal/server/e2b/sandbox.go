package e2b

import (
	"context"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/server/e2b/api"
)

const (
	defaultTimeout = 5 * time.Minute
	maxTimeout     = 365 * 24 * time.Hour
	// verbTimeout ends the wait for a node that is down. It leaves room to save a very large sandbox.
	verbTimeout = 10 * time.Minute
)

// sandboxHandler serves a request about one of the caller's sandboxes, which it may change.
type sandboxHandler func(http.ResponseWriter, *http.Request, *agentsv1.Sandbox) error

func (s *Server) with(handler sandboxHandler) api.Handler {
	return func(w http.ResponseWriter, r *http.Request, tenant string) error {
		ctx, cancel := context.WithTimeout(r.Context(), verbTimeout)
		defer cancel()
		sb, err := kube.Find[agentsv1.Sandbox](ctx, s.cached, tenant, r.PathValue("id"))
		if err != nil {
			return err
		}
		if sb == nil || !alive(sb) {
			return notFound("sandbox", r.PathValue("id"))
		}
		return handler(w, r.WithContext(ctx), sb)
	}
}

func notFound(kind, id string) error {
	return api.Errorf(http.StatusNotFound, "%s %.253q was not found", kind, id)
}

// alive reports whether E2B would call sb running or paused.
func alive(sb *agentsv1.Sandbox) bool {
	switch sb.Phase() {
	case agentsv1.SandboxExpired, agentsv1.SandboxCompleted, agentsv1.SandboxDeleting:
		return false
	case agentsv1.SandboxFailed: // One that cannot start may yet do so.
		if ready := sb.Condition(agentsv1.SandboxConditionReady); ready != nil && ready.Reason == agentsv1.SandboxReasonPodFailed {
			return false
		}
	}
	return !paddock.IsInternal(sb)
}

// checkOwnerless refuses a change that the Sandbox's controller would undo.
func checkOwnerless(sb *agentsv1.Sandbox) error {
	if owner := metav1.GetControllerOfNoCopy(sb); owner != nil {
		return api.Errorf(http.StatusConflict, "sandbox %q belongs to %s %q: change that instead", sb.Name, owner.Kind, owner.Name)
	}
	return nil
}

// timeoutOf reads a request's timeout, which is in seconds.
func timeoutOf(seconds *int64, fallback time.Duration) (time.Duration, error) {
	if seconds == nil {
		return fallback, nil
	}
	if most := int64(maxTimeout.Seconds()); *seconds < 0 || *seconds > most {
		return 0, api.Errorf(http.StatusBadRequest, "timeout must be from 0 to %d seconds, but is %d", most, *seconds)
	}
	return time.Duration(*seconds) * time.Second, nil
}

// leaseFor returns the lease of a sandbox that has timeout to run. As on E2B, a resume that states no
// timeout gets at least the default.
func leaseFor(timeout time.Duration) paddock.Lease {
	return paddock.Lease{Duration: max(timeout, defaultTimeout), First: max(timeout, time.Second)}
}
