package client

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// codes says whose fault each cause is. Any other is Paddock's or a node's.
var codes = map[string]int{
	"ErrImagePull":               http.StatusBadRequest,
	"ErrImageNeverPull":          http.StatusBadRequest,
	"ImagePullBackOff":           http.StatusBadRequest,
	"InvalidImageName":           http.StatusBadRequest,
	"CreateContainerConfigError": http.StatusBadRequest,
	"CrashLoopBackOff":           http.StatusBadRequest,
	"StartError":                 http.StatusBadRequest,

	paddockv1.PodReasonUnsupported:             http.StatusBadRequest,
	paddockv1.SnapshotReasonLimitExceeded:      http.StatusBadRequest,
	agentsv1.SandboxReasonInvalidConfiguration: http.StatusBadRequest,
	agentsv1.SandboxReasonForbidden:            http.StatusForbidden,
	paddockv1.SnapshotReasonCheckpointNotFound: http.StatusNotFound,
	agentsv1.SandboxReasonSnapshotNotFound:     http.StatusNotFound,

	corev1.PodReasonUnschedulable:              http.StatusConflict,
	paddockv1.SnapshotReasonSourceUnavailable:  http.StatusConflict,
	agentsv1.SandboxReasonSnapshotFailed:       http.StatusConflict,
	agentsv1.SandboxReasonExpired:              http.StatusConflict,
	agentsv1.SandboxReasonSuspended:            http.StatusConflict,
	agentsv1.SandboxReasonPodSucceeded:         http.StatusConflict,
	agentsv1.SandboxReasonPodFailed:            http.StatusConflict,
	agentsv1.SandboxReasonMultiplePods:         http.StatusConflict,
	agentsv1.SandboxReasonNameTaken:            http.StatusConflict,
	agentsv1.SandboxReasonNetworkPolicyMissing: http.StatusConflict,
	agentsv1.SandboxReasonLessConfined:         http.StatusConflict,
	paddockv1.ForkReasonChildMissing:           http.StatusConflict,
}

// failure reports why an action on a sandbox failed. The cause is also in the error's details.
func failure(action, name, cause, message string) error {
	err := apierrors.NewGenericServerResponse(cmp.Or(codes[cause], http.StatusInternalServerError), "", agentsv1.Resource("sandboxes"), name, "", 0, false)
	err.ErrStatus.Message = fmt.Sprintf("cannot %s sandbox %q: %s", action, name, message)
	err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: metav1.CauseType(cause), Message: message}}
	return err
}

// RefusalOf returns the reason and the message of an operation's failure. ok is false of an error that
// leaves its outcome unknown, or that came from the API server.
func RefusalOf(err error) (cause metav1.StatusCause, ok bool) {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || status.ErrStatus.Details == nil || len(status.ErrStatus.Details.Causes) == 0 || !strings.HasPrefix(status.ErrStatus.Message, "cannot ") {
		return cause, false
	}
	return status.ErrStatus.Details.Causes[0], true
}

func beingDeleted(sb *agentsv1.Sandbox) error {
	err := apierrors.NewNotFound(agentsv1.Resource("sandboxes"), sb.Name)
	err.ErrStatus.Message = fmt.Sprintf("Sandbox %q is being deleted", sb.Name)
	return err
}

// obstacle returns the error for a Sandbox that waiting will not make Ready, or nil.
func obstacle(action string, sb *agentsv1.Sandbox) error {
	if c := sb.Obstacle(); c != nil {
		return failure(action, sb.Name, c.Reason, c.Message)
	}
	return nil
}
