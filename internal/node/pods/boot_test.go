package pods

import (
	"errors"
	"io"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAFailedRestoreWaitsWhereFailingWouldSpin(t *testing.T) {
	for owner, wantFatal := range map[string]bool{"Sandbox": true, "Job": true, "ReplicaSet": false, "StatefulSet": false} {
		pod := &corev1.Pod{OwnerReferences: []metav1.OwnerReference{{Kind: owner, Controller: new(true)}}}
		if _, fatal := errors.AsType[*fatalError](restoreFailed(pod, io.EOF)); fatal != wantFatal {
			t.Errorf("under a %s, fatal is %v", owner, fatal)
		}
	}
}
