package e2b

import (
	"context"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/server/e2b/api"
	"paddock.dev/paddock/internal/server/e2b/build"
	"paddock.dev/paddock/internal/server/e2b/traffic"
)

// Annotations on a Sandbox, for what E2B knows of a sandbox and Kubernetes does not.
const (
	templateAnnotation = "paddock.dev/e2b-template"
	// metadataAnnotation holds a JSON object.
	metadataAnnotation = "paddock.dev/e2b-metadata"
	// requestAnnotation is a digest of the request that an Idempotency-Key was first used for.
	requestAnnotation = "paddock.dev/e2b-request"
	// diskOnlyAnnotation is "true" if its pauses at expiry drop processes. On a SandboxSnapshot, it
	// says the same of the sandboxes that start from that.
	diskOnlyAnnotation = "paddock.dev/e2b-disk-only"
)

// inherited are the annotations that a fork has from its source.
var inherited = []string{
	templateAnnotation, metadataAnnotation, diskOnlyAnnotation, traffic.PublicAnnotation, traffic.HostAnnotation,
	paddockv1.PauseAtExpiryAnnotation, paddockv1.WakeOnTrafficAnnotation,
}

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
	if ready := sb.Condition(agentsv1.SandboxConditionReady); ready != nil {
		switch ready.Reason {
		case agentsv1.SandboxReasonExpired, agentsv1.SandboxReasonPodSucceeded, agentsv1.SandboxReasonPodFailed:
			return false
		}
	}
	return sb.DeletionTimestamp == nil && !Spare(sb)
}

// NotSpare is a label selector for the Sandboxes that are not Spare.
const NotSpare = "!" + agentsv1.SandboxWarmPoolLabel + ",!" + volumeHelperLabel + ",!" + build.NameLabel

// Spare reports whether sb is one that Paddock keeps for itself.
func Spare(sb *agentsv1.Sandbox) bool {
	return sb.Labels[agentsv1.SandboxWarmPoolLabel] != "" || sb.Labels[volumeHelperLabel] != "" || sb.Labels[build.NameLabel] != ""
}

func paused(sb *agentsv1.Sandbox) bool {
	return sb.Spec.OperatingMode == agentsv1.SandboxOperatingModeSuspended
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

// expireIn also gives sb a lease, for a resume that states no timeout.
func expireIn(sb *agentsv1.Sandbox, timeout time.Duration) {
	sb.Spec.Lifecycle = agentsv1.DeleteAt(time.Now().Add(timeout))
	metav1.SetMetaDataAnnotation(&sb.ObjectMeta, paddockv1.LeaseAnnotation, max(timeout, defaultTimeout).String())
}

// revise is edit for a change that rests on the state of sb. If that has moved on, as when a sandbox
// has just been paused at its expiry, sb is read again and change decides anew.
func (s *Server) revise(ctx context.Context, sb *agentsv1.Sandbox, change func() error) error {
	for {
		before := sb.DeepCopy()
		if err := change(); err != nil || equality.Semantic.DeepEqual(before, sb) {
			return err
		}
		if err := s.live.Patch(ctx, sb, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); !apierrors.IsConflict(err) {
			return err
		}
		current, err := kube.Find[agentsv1.Sandbox](ctx, s.live, sb.Namespace, sb.Name)
		if err != nil {
			return err
		}
		if current == nil || current.UID != sb.UID || !alive(current) {
			return notFound("sandbox", sb.Name)
		}
		*sb = *current
	}
}

// edit stores a change to sb, whatever else has changed. It cannot land on a namesake.
func (s *Server) edit(ctx context.Context, sb *agentsv1.Sandbox, change func()) error {
	before := sb.DeepCopy()
	before.UID = ""
	change()
	return s.live.Patch(ctx, sb, client.MergeFrom(before))
}
