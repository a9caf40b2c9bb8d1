package local

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

func TestSortSandboxes(t *testing.T) {
	type change = func(*agentsv1.Sandbox, *corev1.Pod)
	ownedBy := func(kind string) change {
		return func(s *agentsv1.Sandbox, _ *corev1.Pod) {
			s.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Controller: new(true)}}
		}
	}
	having := func(c agentsv1.ConditionType) change {
		return func(s *agentsv1.Sandbox, _ *corev1.Pod) {
			s.Status.Conditions = []metav1.Condition{{Type: c.String(), Status: metav1.ConditionTrue}}
		}
	}
	suspend := func(s *agentsv1.Sandbox, _ *corev1.Pod) {
		s.Spec.OperatingMode = agentsv1.SandboxOperatingModeSuspended
	}
	pending := func(s *agentsv1.Sandbox, _ *corev1.Pod) {
		s.Annotations = map[string]string{paddockv1.PendingSnapshotAnnotation: "snapshot"}
	}
	deleted := func(s *agentsv1.Sandbox, _ *corev1.Pod) { s.DeletionTimestamp = new(metav1.Now()) }
	noPod := func(_ *agentsv1.Sandbox, p *corev1.Pod) { p.OwnerReferences[0].UID = "a namesake's" }
	podLeaving := func(_ *agentsv1.Sandbox, p *corev1.Pod) { p.DeletionTimestamp = new(metav1.Now()) }
	noProcess := func(_ *agentsv1.Sandbox, p *corev1.Pod) { p.Status.ContainerStatuses[0].State.Running = nil }

	type counts struct{ live, spare, starting int }
	for name, tc := range map[string]struct {
		changes []change
		want    counts
	}{
		"running":         {nil, counts{live: 1}},
		"claimed":         {[]change{ownedBy("SandboxClaim")}, counts{live: 1}},
		"pausing":         {[]change{suspend, pending}, counts{live: 1}},
		"restoring":       {[]change{pending}, counts{live: 1}},
		"pool member":     {[]change{ownedBy("SandboxWarmPool")}, counts{spare: 2}},
		"member, no Pod":  {[]change{ownedBy("SandboxWarmPool"), noPod}, counts{spare: 1}},
		"new":             {[]change{noPod}, counts{starting: 1}},
		"Pod starting":    {[]change{noProcess}, counts{starting: 1}},
		"paused":          {[]change{suspend, pending, noPod}, counts{}},
		"pause is saved":  {[]change{suspend, pending, podLeaving}, counts{}},
		"dropping memory": {[]change{suspend}, counts{}},
		"deleted":         {[]change{deleted}, counts{}},
		"finished":        {[]change{noProcess, having(agentsv1.SandboxConditionFinished)}, counts{}},
	} {
		sandbox := agentsv1.Sandbox{UID: "uid"}
		pod := corev1.Pod{
			OwnerReferences: []metav1.OwnerReference{{UID: "uid", Controller: new(true)}},
			Status: corev1.PodStatus{
				Phase:             corev1.PodRunning,
				ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}},
			},
		}
		for _, change := range tc.changes {
			change(&sandbox, &pod)
		}
		s := sortSandboxes([]agentsv1.Sandbox{sandbox}, []corev1.Pod{pod})
		if got := (counts{len(s.live), len(s.spare), s.starting}); got != tc.want {
			t.Errorf("%s: got %+v, want %+v", name, got, tc.want)
		}
	}
}
