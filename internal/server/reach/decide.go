package reach

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/nodeapi"
)

// errEarly means that waiting is likely to help. It never leaves the package.
var errEarly = errors.New("the sandbox is on its way")

// observed is what is known of a Sandbox. Either object is nil if it does not exist.
type observed struct {
	uid     types.UID // The one that the caller asked for, if any.
	sandbox *agentsv1.Sandbox
	pod     *corev1.Pod
}

// verdict is nil if the Pod is worth dialling. It need not be Ready: a failing probe must not
// keep out the person who comes to see why.
func (o observed) verdict() error {
	switch sb := o.sandbox; {
	case sb == nil, sb.DeletionTimestamp != nil, o.uid != "" && o.uid != sb.UID:
		return ErrNotFound
	case sb.Spec.OperatingMode == agentsv1.SandboxOperatingModeSuspended:
		return ErrPaused
	case o.running():
		return nil
	}
	return o.delay()
}

func (o observed) running() bool {
	pod := o.pod
	if pod == nil || !metav1.IsControlledBy(pod, o.sandbox) || pod.DeletionTimestamp != nil {
		return false
	}
	// A Pod that did not start from the pending snapshot is being saved into it, and is frozen.
	if pending := paddockv1.PendingSnapshot(o.sandbox); pending != "" && pending != pod.Annotations[paddockv1.SnapshotAnnotation] {
		return false
	}
	return pod.Status.Phase == corev1.PodRunning && pod.Status.PodIP != ""
}

// delay says why a Sandbox that is meant to run does not answer.
func (o observed) delay() error {
	obstacle := o.sandbox.Obstacle()
	if obstacle == nil {
		return errEarly
	}
	switch obstacle.Reason {
	case agentsv1.SandboxReasonExpired, agentsv1.SandboxReasonPodSucceeded, agentsv1.SandboxReasonPodFailed:
		return fmt.Errorf("%w: %s", ErrFinished, obstacle.Message)
	}
	return fmt.Errorf("%w: %s", ErrNotReady, obstacle.Message)
}

// explain says what a failure to dial the Pod means.
func (o observed) explain(err error) error {
	ready := slices.ContainsFunc(o.pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	if errors.Is(err, nodeapi.ErrNotRunning) || errors.Is(err, ErrRefused) && !ready {
		return o.delay()
	}
	return err
}
