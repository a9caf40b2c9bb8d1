package sandbox

import (
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

// outdated reports whether a write failed only because a cache was behind.
func outdated(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
}

// causeOf says what a failed write means for its Sandbox. It is nil if err is.
func causeOf(err error) *cause {
	if err == nil {
		return nil
	}
	fault := &cause{reason: agentsv1.SandboxReasonReconcilerError, message: err.Error()}
	switch {
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		return stalled(agentsv1.SandboxReasonInvalidConfiguration, fault.message)
	// For a moment after a namespace or a quota is made, admission refuses everything in it. The API
	// server gives these refusals no reason or cause of their own, so only the text tells them apart.
	case strings.Contains(fault.message, `serviceaccount "default" not found`), strings.Contains(fault.message, "status unknown for quota"):
	case apierrors.IsForbidden(err):
		fault.stall = agentsv1.SandboxReasonForbidden
	}
	return fault
}
