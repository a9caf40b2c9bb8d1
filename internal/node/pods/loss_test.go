package pods

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
)

func TestWhichLossIsReported(t *testing.T) {
	const restarted, sandboxLost = paddock.StateLostReasonRestarted, paddock.StateLostReasonSandboxLost
	began := time.Unix(1e9, 0)
	for _, tc := range []struct {
		before string
		ran    time.Duration
		want   string
	}{
		{"", time.Second, restarted},
		{restarted, time.Second, restarted},
		{sandboxLost, time.Second, sandboxLost},
		{sandboxLost, time.Hour, restarted},
	} {
		s := state{containers: map[string]corev1.ContainerStatus{}, lost: loss{reason: tc.before, at: seconds(began)}}
		s.start("a", began)
		var status corev1.PodStatus
		s.lost.report(&status, began)
		s.loseProcesses("a", corev1.ContainerStateTerminated{ExitCode: 1, FinishedAt: seconds(began.Add(tc.ran))})
		s.lost.report(&status, began.Add(2*tc.ran))

		wantAt := map[string]time.Time{restarted: began.Add(tc.ran), sandboxLost: began}[tc.want]
		if got := status.Conditions; len(got) != 1 || got[0].Reason != tc.want || !got[0].LastTransitionTime.Time.Equal(wantAt) {
			t.Errorf("%+v: got %+v", tc, got)
		}
	}
}
