// Package fakenode plays the scheduler and a Paddock node for one test's namespace. It reports
// what they would, and runs nothing.
package fakenode

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/testenv"
)

// What the node cannot do.
const (
	MissingImage   = "example.test/missing"
	MissingCommand = "no-such-command"
	ForkLimit      = "4"
)

// Node is a node's name and the faults that a test may switch on.
type Node struct {
	Name string
	// FailCaptures and FailRestores make each that begins fail. HoldCaptures lets none end.
	FailCaptures, FailRestores, HoldCaptures atomic.Bool
	// Capacity is how many Pods fit, or zero for any number.
	Capacity atomic.Int32

	env     *testenv.Env
	syncing sync.Mutex
}

// Start registers a Node and plays it until the test ends.
func Start(t testing.TB, env *testenv.Env) *Node {
	t.Helper()
	n := &Node{Name: "node-" + env.Namespace, env: env}
	testenv.Must(t, env.Client.Create(t.Context(), &corev1.Node{
		Name:        n.Name,
		Labels:      map[string]string{paddockv1.NodeLabel: "true"},
		Annotations: map[string]string{paddockv1.ForkLimitAnnotation: ForkLimit},
		// Tests share an API server, and must not move a sandbox to each other's nodes.
		Spec:   corev1.NodeSpec{Unschedulable: true},
		Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}))
	everything := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{{}}
	})
	env.RunControllers(t, func(mgr manager.Manager) error {
		return builder.ControllerManagedBy(mgr).Named("fakenode").
			Watches(&corev1.Pod{}, everything).
			Watches(&paddockv1.SandboxSnapshot{}, everything).
			Complete(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
				return reconcile.Result{}, n.Sync(ctx)
			}))
	})
	return n
}

// Sync does whatever there is to do. A test calls it after it has cleared HoldCaptures.
func (n *Node) Sync(ctx context.Context) error {
	n.syncing.Lock()
	defer n.syncing.Unlock()
	var (
		pods  corev1.PodList
		snaps paddockv1.SandboxSnapshotList
	)
	for _, list := range []client.ObjectList{&pods, &snaps} {
		if err := n.env.Client.List(ctx, list, client.InNamespace(n.env.Namespace)); err != nil {
			return err
		}
	}
	byName := map[string]*paddockv1.SandboxSnapshot{}
	for _, snap := range snaps.Items {
		byName[snap.Name] = &snap
		if err := n.capture(ctx, &snap); err != nil {
			return err
		}
	}
	var bound int32
	for _, pod := range pods.Items {
		if pod.Spec.NodeName != "" {
			bound++
		}
	}
	for _, pod := range pods.Items {
		var err error
		switch {
		case pod.DeletionTimestamp != nil:
			err = n.env.Client.Delete(ctx, &pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID})
		case pod.Spec.NodeName == "":
			bound++
			err = n.schedule(ctx, &pod, bound)
		case pod.Status.Phase == corev1.PodPending:
			n.start(&pod, byName)
			err = n.env.Client.Status().Update(ctx, &pod)
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

func (n *Node) capture(ctx context.Context, snap *paddockv1.SandboxSnapshot) error {
	if snap.Spec.Source == nil || snap.Outcome() != nil || n.HoldCaptures.Load() {
		return nil
	}
	outcome := metav1.Condition{Type: paddockv1.SnapshotConditionReady, Status: metav1.ConditionTrue, Reason: paddockv1.SnapshotReasonCaptured}
	if snap.Spec.Purpose == paddockv1.PurposeRecovery {
		outcome.Status, outcome.Reason, outcome.Message = metav1.ConditionFalse, paddockv1.SnapshotReasonCheckpointNotFound, "this node keeps none"
	} else if n.FailCaptures.Load() {
		outcome.Status, outcome.Reason, outcome.Message = metav1.ConditionFalse, paddockv1.SnapshotReasonCaptureFailed, "no space left on device"
	}
	meta.SetStatusCondition(&snap.Status.Conditions, outcome)
	return n.env.Client.Status().Update(ctx, snap)
}

func (n *Node) schedule(ctx context.Context, pod *corev1.Pod, wouldHold int32) error {
	if capacity := n.Capacity.Load(); capacity > 0 && wouldHold > capacity {
		pod.Status.Conditions = []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: "Insufficient memory",
		}}
		return n.env.Client.Status().Update(ctx, pod)
	}
	return n.env.Client.SubResource("binding").Create(ctx, pod, &corev1.Binding{Target: corev1.ObjectReference{Kind: "Node", Name: n.Name}})
}

func (n *Node) start(pod *corev1.Pod, snaps map[string]*paddockv1.SandboxSnapshot) {
	container, status := pod.Spec.Containers[0], &pod.Status
	name, restoring := pod.Annotations[paddockv1.SnapshotAnnotation]
	switch snap := snaps[name]; {
	case container.Image == MissingImage:
		status.ContainerStatuses = []corev1.ContainerStatus{{Name: container.Name, State: corev1.ContainerState{
			Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: "manifest unknown"},
		}}}
	case len(container.Command) > 0 && container.Command[0] == MissingCommand:
		status.Phase = corev1.PodFailed
		status.ContainerStatuses = []corev1.ContainerStatus{{Name: container.Name, State: corev1.ContainerState{
			Terminated: &corev1.ContainerStateTerminated{ExitCode: 128, Reason: "StartError", Message: MissingCommand + ": not found"},
		}}}
	case restoring && (snap == nil || snap.Failed() || n.FailRestores.Load()):
		status.Phase, status.Reason, status.Message = corev1.PodFailed, paddockv1.PodReasonRestoreFailed, "the image is unreadable"
	case restoring && !snap.Captured():
	default:
		status.Phase, status.PodIP, status.PodIPs = corev1.PodRunning, "10.0.0.2", []corev1.PodIP{{IP: "10.0.0.2"}}
		status.Conditions = append(status.Conditions, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue})
		if restoring {
			status.Conditions = append(status.Conditions, corev1.PodCondition{Type: paddockv1.PodRestored, Status: corev1.ConditionTrue})
		}
	}
}
