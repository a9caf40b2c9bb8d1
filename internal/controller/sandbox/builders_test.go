package sandbox

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// given changes one thing about a situation.
type given func(*observed)

// situation starts from a new Sandbox with no children.
func situation(givens ...given) observed {
	sb := &agentsv1.Sandbox{Namespace: "ns", Name: "sb", UID: "sb-uid", Generation: 1}
	sb.Spec.OperatingMode = agentsv1.SandboxOperatingModeRunning
	sb.Spec.PodTemplate.Spec = corev1.PodSpec{
		RuntimeClassName: new(paddockv1.RuntimeClassName),
		Containers:       []corev1.Container{{Name: "c", Image: "i"}},
	}
	o := observed{now: epoch, sandbox: sb, onPaddockNode: true}
	for _, g := range givens {
		g(&o)
	}
	return o
}

func suspend(o *observed)  { o.sandbox.Spec.OperatingMode = agentsv1.SandboxOperatingModeSuspended }
func recreate(o *observed) { o.sandbox.Spec.FailedPodPolicy = agentsv1.FailedPodPolicyRecreate }
func kubelet(o *observed)  { o.onPaddockNode = false }
func held(o *observed)     { o.sandbox.Status.PodUID = "pod" }
func pending(o *observed)  { paddockv1.SetPendingSnapshot(o.sandbox, "p") }

// recorded has status name the pending snapshot, as it does from the beginning of a pause.
func recorded(state agentsv1.MemoryState) given {
	return func(o *observed) { o.sandbox.Status.Memory = &agentsv1.Memory{State: state, Snapshot: "p"} }
}

func annotated(key, value string) given {
	return func(o *observed) { metav1.SetMetaDataAnnotation(&o.sandbox.ObjectMeta, key, value) }
}

// reconciled is a pass of the controller that writes status, and none of the children.
func reconciled(o *observed) { o.sandbox.Status = report(*o, decide(*o), nil, "") }

func resume(o *observed) { o.sandbox.Spec.OperatingMode = agentsv1.SandboxOperatingModeRunning }
func noPod(o *observed)  { o.existingPod = nil }

func shutdown(in time.Duration, policy agentsv1.ShutdownPolicy) given {
	return func(o *observed) {
		o.sandbox.Spec.Lifecycle = agentsv1.Lifecycle{ShutdownTime: &metav1.Time{Time: epoch.Add(in)}, ShutdownPolicy: &policy}
	}
}

func later(d time.Duration) given { return func(o *observed) { o.now = epoch.Add(d) } }

func wantService(wanted bool) given { return func(o *observed) { o.sandbox.Spec.Service = &wanted } }

func ownService(o *observed) {
	o.service = &corev1.Service{Name: "sb", Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone}}
	shapeService(o.service, o.sandbox)
}

func wantClaim(o *observed) {
	o.sandbox.Spec.VolumeClaimTemplates = []agentsv1.PersistentVolumeClaimTemplate{{Name: "data"}}
}

func starting(o *observed) {
	o.existingPod = newPod(o.sandbox, nil)
	o.existingPod.UID, o.existingPod.CreationTimestamp, o.existingPod.Spec.NodeName = "pod", metav1.NewTime(epoch), "node"
	o.existingPod.Status.Phase = corev1.PodPending
}

func running(o *observed) {
	starting(o)
	run(o.existingPod)
}

func run(pod *corev1.Pod) {
	pod.Status = corev1.PodStatus{
		Phase:      corev1.PodRunning,
		PodIPs:     []corev1.PodIP{{IP: "10.0.0.2"}},
		Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
	}
}

func fromP(o *observed) {
	metav1.SetMetaDataAnnotation(&o.existingPod.ObjectMeta, paddockv1.SnapshotAnnotation, "p")
}

func dying(o *observed)      { o.existingPod.DeletionTimestamp = &metav1.Time{Time: epoch} }
func unowned(o *observed)    { o.existingPod.OwnerReferences = nil }
func unlabelled(o *observed) { o.existingPod.Labels = nil }

func podHas(c corev1.PodCondition) given {
	return func(o *observed) { o.existingPod.Status.Conditions = append(o.existingPod.Status.Conditions, c) }
}

func podIs(t corev1.PodConditionType) given {
	return podHas(corev1.PodCondition{Type: t, Status: corev1.ConditionTrue})
}

func endedAs(phase corev1.PodPhase, reason, message string) given {
	return func(o *observed) {
		o.existingPod.Status = corev1.PodStatus{Phase: phase, Reason: reason, Message: message}
	}
}

func container(status corev1.ContainerStatus) given {
	status.Name = "c"
	return func(o *observed) { o.existingPod.Status.ContainerStatuses = []corev1.ContainerStatus{status} }
}

func waiting(reason, message string) given {
	return container(corev1.ContainerStatus{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}})
}

// snapshotOf gives the Sandbox's snapshot a source and a Ready status, which is "" while capturing.
func snapshotOf(pod types.UID, ready metav1.ConditionStatus) given {
	return func(o *observed) {
		o.snapshot = &paddockv1.SandboxSnapshot{
			Name: "p",
			Spec: paddockv1.SandboxSnapshotSpec{Purpose: paddockv1.PurposePause, Source: &paddockv1.SnapshotSource{NodeName: "node", PodUID: pod}},
		}
		conclude(o.snapshot, ready)
	}
}

func conclude(snap *paddockv1.SandboxSnapshot, ready metav1.ConditionStatus) {
	if ready != "" {
		snap.Status.Conditions = []metav1.Condition{{Type: paddockv1.SnapshotConditionReady, Status: ready, Reason: "Why", Message: "because"}}
	}
}

func all(givens ...given) given {
	return func(o *observed) {
		for _, g := range givens {
			g(o)
		}
	}
}
