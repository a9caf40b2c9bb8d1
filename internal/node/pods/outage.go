package pods

import (
	"errors"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"paddock.dev/paddock/internal/node/network"
)

// waitingReason turns a failure to set a Pod up into mere progress if the API server was to blame. Callers give
// up on a sandbox that has an obstacle, and this one is going to start as soon as the outage is over.
func waitingReason(reason string, err error) string {
	_, unreachable := errors.AsType[*url.Error](err)
	outage := unreachable || errors.Is(err, network.ErrPoliciesUnknown) ||
		apierrors.IsInternalError(err) || apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err) ||
		apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err)
	if outage && (reason == reasonCreateFailed || reason == reasonConfigFailed) {
		return reasonCreating
	}
	return reason
}
