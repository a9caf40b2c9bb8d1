package snapshot

import (
	"cmp"
	"maps"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

func TestResolve(t *testing.T) {
	type given func(*subject)
	readyIs := func(status metav1.ConditionStatus, reason string) given {
		return func(s *subject) {
			s.sandbox.Status.Conditions = []metav1.Condition{{Type: "Ready", Status: status, Reason: reason}}
		}
	}
	pending := func(ready ...metav1.ConditionStatus) given {
		return func(s *subject) {
			paddockv1.SetPendingSnapshot(s.sandbox, "p")
			s.pending = &paddockv1.SandboxSnapshot{UID: "p"}
			s.pending.Spec.Source = &paddockv1.SnapshotSource{NodeName: "lost"}
			s.pending.Status.Copies, s.nodes = []string{"lost", "holder"}, []corev1.Node{{Name: "holder"}}
			for _, status := range ready {
				s.pending.Status.Conditions = []metav1.Condition{{Type: "Ready", Status: status}}
			}
		}
	}
	mounts := func(claimReadOnly, mountReadOnly bool) given {
		return func(s *subject) {
			s.sandbox.Spec.PodTemplate.Spec = corev1.PodSpec{
				Containers: []corev1.Container{{VolumeMounts: []corev1.VolumeMount{{Name: "v", ReadOnly: mountReadOnly}}}},
				Volumes: []corev1.Volume{{Name: "v",
					PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ReadOnly: claimReadOnly}}},
			}
		}
	}
	var (
		suspended = readyIs("False", agentsv1.SandboxReasonSuspended)
		starting  = readyIs("False", agentsv1.SandboxReasonDependenciesNotReady)
		noPod     = func(s *subject) { s.pod, s.sandbox.Status.PodUID = nil, "" }
		fromP     = func(s *subject) { s.pod.Annotations = map[string]string{paddockv1.SnapshotAnnotation: "p"} }
	)
	for name, tc := range map[string]struct {
		purpose paddockv1.SnapshotPurpose
		given   []given
		want    string
	}{
		"running":           {want: "node/pod/"},
		"loading its pages": {given: []given{pending("True"), fromP}, want: "node/pod/"},
		"paused":            {given: []given{noPod, suspended, pending("True")}, want: "holder//p"},
		"no holder left":    {given: []given{noPod, suspended, pending("True"), func(s *subject) { s.nodes = nil }}, want: "resume it first"},
		"pausing":           {given: []given{suspended, pending()}, want: "wait"},
		"resuming":          {given: []given{noPod, starting, pending("True")}, want: "wait"},
		"pause has failed":  {given: []given{noPod, suspended, pending("False")}, want: "missing or failed"},
		"suspended":         {given: []given{noPod, suspended}, want: "not running"},
		"starting":          {given: []given{noPod, starting}, want: "not running"},
		"no sandbox":        {given: []given{func(s *subject) { s.sandbox = nil }}, want: `no Sandbox named "sb"`},
		"kubelet":           {given: []given{func(s *subject) { s.sandbox.Status.PodUID = "" }}, want: "ordinary kubelet"},
		"handwritten pause": {purpose: "Pause", want: "use the pause verb"},
		"named with claim":  {given: []given{mounts(false, false)}, want: "node/pod/"},
		"fork with claim":   {purpose: "Fork", given: []given{mounts(false, false)}, want: "writable"},
		"read-only claim":   {purpose: "Fork", given: []given{mounts(true, false)}, want: "node/pod/"},
		"read-only mount":   {purpose: "Fork", given: []given{mounts(false, true)}, want: "node/pod/"},
	} {
		s := subject{
			sandbox: &agentsv1.Sandbox{Status: agentsv1.SandboxStatus{PodUID: "pod"}},
			pod:     &corev1.Pod{UID: "pod", Spec: corev1.PodSpec{NodeName: "node"}, Status: corev1.PodStatus{Phase: "Running"}},
		}
		readyIs("True", agentsv1.SandboxReasonDependenciesReady)(&s)
		for _, g := range tc.given {
			g(&s)
		}
		got := "wait"
		snap := &paddockv1.SandboxSnapshot{Spec: paddockv1.SandboxSnapshotSpec{SandboxName: "sb", Purpose: cmp.Or(tc.purpose, "Named")}}
		if source, refused := resolve(snap, s); refused != nil {
			got = refused.message
		} else if source != nil {
			got = source.NodeName + "/" + string(source.PodUID+"/"+source.SnapshotUID)
		}
		if !strings.Contains(got, tc.want) {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestAdmitFork(t *testing.T) {
	strict := map[string]string{paddockv1.ForkLimitAnnotation: "2", paddockv1.ForkLeaseAnnotation: "5m"}
	for _, tc := range []struct {
		fork paddockv1.ForkSpec
		node map[string]string
		want time.Duration // Zero for a refusal.
	}{
		{paddockv1.ForkSpec{Count: 128}, nil, time.Hour},
		{paddockv1.ForkSpec{Count: 129}, nil, 0},
		{paddockv1.ForkSpec{Count: 2}, strict, 5 * time.Minute},
		{paddockv1.ForkSpec{Count: 3}, strict, 0},
		{paddockv1.ForkSpec{Count: 1, TTLSeconds: 7}, strict, 7 * time.Second},
		{paddockv1.ForkSpec{Count: 1, TTLSeconds: 86400}, nil, 24 * time.Hour},
		{paddockv1.ForkSpec{Count: 1, TTLSeconds: 86401}, nil, 0},
		{paddockv1.ForkSpec{Count: 1, FirstTTLSeconds: 86401}, nil, 0},
	} {
		lease, refused := admitFork(&tc.fork, &corev1.Node{Annotations: tc.node})
		if lease != tc.want || (refused != nil) != (tc.want == 0) {
			t.Errorf("%+v on %v: got %v and %v, want %v", tc.fork, tc.node, lease, refused, tc.want)
		}
	}
}

func TestChildNamesAreDistinctLabels(t *testing.T) {
	seen := map[string]bool{}
	for _, source := range []string{"a", "a.b", strings.Repeat("a.", 126) + "a", strings.Repeat("b-", 126) + "b"} {
		snap := &paddockv1.SandboxSnapshot{Spec: paddockv1.SandboxSnapshotSpec{
			SandboxName: source, Fork: &paddockv1.ForkSpec{Count: 128}, Source: &paddockv1.SnapshotSource{},
		}}
		for _, name := range childNames(snap) {
			if faults := validation.IsDNS1035Label(name); len(faults) > 0 || seen[name] {
				t.Fatalf("%q is repeated or invalid: %v", name, faults)
			}
			seen[name] = true
		}
	}
	if len(seen) != 4*128 {
		t.Errorf("there are %d names", len(seen))
	}
}

func TestWhatAChildInherits(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	source := &agentsv1.Sandbox{Name: "a", Annotations: map[string]string{
		paddockv1.E2BMetadataAnnotation: "{}", paddockv1.E2BStartedAnnotation: "long ago", paddockv1.E2BRequestAnnotation: "digest",
		paddockv1.PauseAtExpiryAnnotation: "true", paddockv1.WakeOnTrafficAnnotation: "true", paddockv1.PauseWhenIdleAnnotation: "1m",
		paddockv1.LeaseAnnotation: "900h", paddockv1.MoveAnnotation: "*", "example.test/own": "x",
	}}
	always := labels.Set{
		paddockv1.PendingSnapshotAnnotation: "f", paddockv1.FromSnapshotAnnotation: "f", paddockv1.ForkedFromAnnotation: "a",
		paddockv1.LeaseAnnotation: "1h0m0s", paddockv1.E2BMetadataAnnotation: "{}", paddockv1.E2BStartedAnnotation: "2030-01-01T00:00:00Z",
	}
	for _, tc := range []struct {
		fork     paddockv1.ForkSpec
		also     labels.Set
		shutdown *metav1.Time
	}{
		{fork: paddockv1.ForkSpec{OnExpiry: "Delete"}},
		{fork: paddockv1.ForkSpec{OnExpiry: "ShutdownTime"}, shutdown: &metav1.Time{Time: now.Add(time.Hour)}},
		{fork: paddockv1.ForkSpec{OnExpiry: "Pause"}, also: labels.Set{paddockv1.PauseAtExpiryAnnotation: "true"}},
		{fork: paddockv1.ForkSpec{OnExpiry: "Inherit", FirstTTLSeconds: 15}, also: labels.Set{
			paddockv1.PauseAtExpiryAnnotation: "true", paddockv1.WakeOnTrafficAnnotation: "true", paddockv1.NextLeaseAnnotation: "15s",
		}},
	} {
		snap := &paddockv1.SandboxSnapshot{Name: "f", Spec: paddockv1.SandboxSnapshotSpec{Fork: &tc.fork, Source: &paddockv1.SnapshotSource{Origin: originOf(source)}}}
		child := newChild(snap, source, time.Hour, now)
		if want := labels.Merge(always, tc.also); !maps.Equal(child.Annotations, want) {
			t.Errorf("%+v: got %v, want %v", tc.fork, child.Annotations, want)
		}
		if !child.Spec.ShutdownTime.Equal(tc.shutdown) || *child.Spec.ShutdownPolicy != agentsv1.ShutdownPolicyDelete {
			t.Errorf("%+v: the lifecycle is %+v", tc.fork, child.Spec.Lifecycle)
		}
		if got := child.Spec.PodTemplate.ObjectMeta.Annotations[paddockv1.NameVariableAnnotation]; got != "E2B_SANDBOX_ID" {
			t.Errorf("%+v: the node is to set variable %q", tc.fork, got)
		}
	}
}
