package local

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

func TestSortSandboxes(t *testing.T) {
	type change = func(*agentsv1.Sandbox, *corev1.Pod)
	ownedBy := func(kind string) change {
		return func(s *agentsv1.Sandbox, _ *corev1.Pod) {
			s.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Controller: new(true)}}
		}
	}
	in := func(phase agentsv1.SandboxPhase) change {
		return func(s *agentsv1.Sandbox, _ *corev1.Pod) {
			if s.Status.Phase = phase; phase.Stopped() {
				s.Spec.OperatingMode = agentsv1.SandboxOperatingModeSuspended
			}
		}
	}
	deleted := func(s *agentsv1.Sandbox, _ *corev1.Pod) { s.DeletionTimestamp = new(metav1.Now()) }
	noPod := func(_ *agentsv1.Sandbox, p *corev1.Pod) { p.OwnerReferences[0].UID = "another Sandbox's" }
	podLeaving := func(_ *agentsv1.Sandbox, p *corev1.Pod) { p.DeletionTimestamp = new(metav1.Now()) }
	noProcess := func(_ *agentsv1.Sandbox, p *corev1.Pod) { p.Status.ContainerStatuses[0].State.Running = nil }

	type counts struct{ live, poolMembers, starting int }
	for name, tc := range map[string]struct {
		changes []change
		want    counts
	}{
		"running":          {[]change{in(agentsv1.SandboxRunning)}, counts{live: 1}},
		"claimed":          {[]change{ownedBy("SandboxClaim")}, counts{live: 1}},
		"pausing":          {[]change{in(agentsv1.SandboxPausing)}, counts{live: 1}},
		"status is behind": {[]change{in(agentsv1.SandboxStarting)}, counts{live: 1}},
		"pool member":      {[]change{ownedBy("SandboxWarmPool")}, counts{poolMembers: 2}},
		"member, no Pod":   {[]change{ownedBy("SandboxWarmPool"), noPod}, counts{poolMembers: 1}},
		"new":              {[]change{noPod}, counts{starting: 1}},
		"Pod starting":     {[]change{noProcess}, counts{starting: 1}},
		"paused":           {[]change{in(agentsv1.SandboxPaused), noPod}, counts{}},
		"pause is saved":   {[]change{in(agentsv1.SandboxPausing), podLeaving}, counts{}},
		"dropping memory":  {[]change{in(agentsv1.SandboxSuspending)}, counts{}},
		"deleted":          {[]change{deleted}, counts{}},
		"finished":         {[]change{noProcess, in(agentsv1.SandboxCompleted)}, counts{}},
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
		if got := (counts{len(s.live), len(s.poolMembers), s.starting}); got != tc.want {
			t.Errorf("%s: got %+v, want %+v", name, got, tc.want)
		}
	}
}
