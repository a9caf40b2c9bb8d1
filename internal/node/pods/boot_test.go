package pods

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"paddock.dev/paddock/internal/node/network"
)

func TestAFailedRestoreWaitsWhereFailingWouldSpin(t *testing.T) {
	for owner, wantFatal := range map[string]bool{"Sandbox": true, "Job": true, "ReplicaSet": false, "StatefulSet": false} {
		pod := &corev1.Pod{OwnerReferences: []metav1.OwnerReference{{Kind: owner, Controller: new(true)}}}
		if _, fatal := errors.AsType[*fatalError](restoreFailed(pod, io.EOF)); fatal != wantFatal {
			t.Errorf("under a %s, fatal is %v", owner, fatal)
		}
	}
}

func TestAnOutageIsNoObstacle(t *testing.T) {
	unreachable := &url.Error{Op: "Get", Err: io.EOF}
	for name, tc := range map[string]struct {
		reason string
		err    error
		want   string
	}{
		"no policies":      {reasonCreateFailed, network.ErrPoliciesUnknown, reasonCreating},
		"no API server":    {reasonConfigFailed, unreachable, reasonCreating},
		"no etcd":          {reasonConfigFailed, &apierrors.StatusError{ErrStatus: metav1.Status{Code: 500}}, reasonCreating},
		"a missing Secret": {reasonConfigFailed, apierrors.NewNotFound(corev1.Resource("secrets"), "s"), reasonConfigFailed},
		"no registry":      {reasonPullFailed, unreachable, reasonPullFailed},
		"runsc failed":     {reasonCreateFailed, io.EOF, reasonCreateFailed},
	} {
		if got := waitingReason(tc.reason, &waitingError{error: fmt.Errorf("starting: %w", tc.err)}); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}
