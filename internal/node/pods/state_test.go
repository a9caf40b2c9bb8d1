package pods

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
)

var noon = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)

func podOf(t testing.TB, spec string) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{}
	pod.Name, pod.Namespace = "box", "team"
	if err := yaml.UnmarshalStrict([]byte(spec), &pod.Spec); err != nil {
		t.Fatal(err)
	}
	return pod
}

// story plays events on a Pod as its worker would.
type story struct {
	pod *corev1.Pod
	state
}

func begin(pod *corev1.Pod) *story { return &story{pod, stateFromStatus(pod, noon)} }

func (s *story) runs(name string) *story {
	s.start(name, noon)
	s.edit(name, func(c *corev1.ContainerStatus) { c.Started, c.Ready = new(true), true })
	return s
}

func (s *story) exits(name string, code int32) *story {
	for _, c := range startOrder(s.pod) {
		if c.Name == name {
			s.exit(name, corev1.ContainerStateTerminated{ExitCode: code}, restarts(s.pod, c, code), 0)
		}
	}
	return s
}

func (s *story) isLost() *story {
	s.loseSandbox(s.pod, corev1.ContainerStateTerminated{ExitCode: exitKilled, Message: "gone"})
	return s
}

func (s *story) summary() string {
	status := s.status(s.pod, "", noon)
	text := string(status.Phase)
	for _, kind := range []corev1.PodConditionType{corev1.PodInitialized, corev1.PodReady, paddock.PodStateLost} {
		if holds(&status, kind) {
			text += " " + string(kind)
		}
	}
	return text
}

func TestStatus(t *testing.T) {
	pod := func(policy, rest string) *story {
		return begin(podOf(t, fmt.Sprintf("{restartPolicy: %s, containers: [{name: a}, {name: b}], %s}", policy, rest)))
	}
	const (
		setupFirst   = "initContainers: [{name: i}]"
		sidecarFirst = "initContainers: [{name: i, restartPolicy: Always}]"
	)
	for name, tc := range map[string]struct {
		*story
		want string
	}{
		"new":                          {pod("Always", ""), "Pending Initialized"},
		"one of two runs":              {pod("Always", "").runs("a"), "Running Initialized"},
		"both run":                     {pod("Always", "").runs("a").runs("b"), "Running Initialized Ready"},
		"a gate is closed":             {pod("Always", "readinessGates: [{conditionType: x}]").runs("a").runs("b"), "Running Initialized"},
		"all exit and will restart":    {pod("Always", "").runs("a").runs("b").exits("a", 0).exits("b", 1), "Running Initialized"},
		"all succeed":                  {pod("OnFailure", "").runs("a").runs("b").exits("a", 0).exits("b", 0), "Succeeded Initialized"},
		"one fails while one runs":     {pod("Never", "").runs("a").runs("b").exits("a", 1), "Running Initialized"},
		"one fails and one succeeds":   {pod("Never", "").runs("a").runs("b").exits("a", 1).exits("b", 0), "Failed Initialized"},
		"set-up runs":                  {pod("Always", setupFirst), "Pending"},
		"set-up is under way":          {pod("Always", setupFirst).runs("i"), "Pending"},
		"set-up is done":               {pod("Always", setupFirst).runs("i").exits("i", 0), "Pending Initialized"},
		"set-up fails and is retried":  {pod("Always", setupFirst).runs("i").exits("i", 1), "Pending"},
		"set-up fails for good":        {pod("Never", setupFirst).runs("i").exits("i", 1), "Failed"},
		"a sidecar has started":        {pod("Never", sidecarFirst).runs("i"), "Pending Initialized"},
		"a sidecar is down":            {pod("Never", sidecarFirst).runs("i").runs("a").runs("b").exits("i", 0), "Running Initialized"},
		"a sidecar outlasts the apps":  {pod("Never", sidecarFirst).runs("i").runs("a").runs("b").exits("a", 0).exits("b", 0), "Running Initialized"},
		"the sidecar has stopped too":  {pod("Never", sidecarFirst).runs("i").runs("a").runs("b").exits("a", 0).exits("b", 0).exits("i", 1), "Succeeded Initialized"},
		"lost, and will restart":       {pod("Always", "").runs("a").runs("b").isLost(), "Running Initialized paddock.dev/StateLost"},
		"lost, and never restarts":     {pod("Never", "").runs("a").isLost(), "Failed Initialized paddock.dev/StateLost"},
		"lost, and running once again": {pod("Always", "").runs("a").runs("b").isLost().runs("a").runs("b"), "Running Initialized Ready paddock.dev/StateLost"},
	} {
		if got := tc.summary(); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestALostSandboxRepeatsItsSetUp(t *testing.T) {
	s := begin(podOf(t, "{restartPolicy: OnFailure, initContainers: [{name: i}], containers: [{name: a}, {name: b}]}"))
	s.runs("i").exits("i", 0).runs("a").runs("b").exits("b", 0)
	s.pod.Status = s.status(s.pod, "", noon)
	if s.isLost().status(s.pod, "", noon).InitContainerStatuses[0].State.Terminated == nil {
		t.Error("the status has i leave Terminated, which the API server refuses")
	}
	if s.containers["i"].State.Waiting == nil || s.containers["a"].State.Waiting == nil || s.containers["b"].State.Terminated == nil {
		t.Errorf("want i and a to wait, and b to stay finished: %+v", s.containers)
	}
	if s.runs("a"); s.containers["a"].RestartCount != 1 {
		t.Errorf("a has %d restarts", s.containers["a"].RestartCount)
	}
}

// A daemon that starts again must not rewrite a status, whatever had happened.
func TestStatusSurvivesAdoption(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		policy := rapid.SampledFrom([]string{"Always", "OnFailure", "Never"}).Draw(r, "policy")
		s := begin(podOf(t, "{restartPolicy: "+policy+", initContainers: [{name: i}, {name: s, restartPolicy: Always}], containers: [{name: a}, {name: b}]}"))
		for range rapid.IntRange(0, 12).Draw(r, "events") {
			name := rapid.SampledFrom([]string{"i", "s", "a", "b", ""}).Draw(r, "container")
			switch status := s.containers[name].State; {
			case name == "":
				s.isLost()
			case status.Waiting != nil:
				s.runs(name)
			case status.Running != nil:
				s.exits(name, rapid.Int32Range(0, 1).Draw(r, "code"))
			}
		}
		s.pod.Status = s.status(s.pod, "10.0.0.1", noon)
		later := noon.Add(time.Hour)
		adopted := stateFromStatus(s.pod, later)
		if again := adopted.status(s.pod, "10.0.0.1", later); !equality.Semantic.DeepEqual(again, s.pod.Status) {
			r.Fatalf("before: %+v\nafter: %+v", s.pod.Status, again)
		}
	})
}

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
		s := state{containers: map[string]corev1.ContainerStatus{}, lost: loss{Reason: tc.before, At: seconds(began)}}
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
