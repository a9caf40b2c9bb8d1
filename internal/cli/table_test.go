package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

func TestTable(t *testing.T) {
	now := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	born := metav1.NewTime(now.Add(-90 * time.Second))
	child := sandboxWith(inPhase(agentsv1.SandboxFailed, "two\nlines\t\x1b[2J"))
	child.CreationTimestamp = born
	child.Status.Origin = &agentsv1.Origin{Sandbox: "base"}
	child.Spec.Lifecycle = agentsv1.DeleteAt(now.Add(45 * time.Minute))
	child.Spec.PodTemplate.Spec.Containers = []corev1.Container{{Image: "a"}, {Image: "b"}}
	lost := sandboxWith(withCondition(agentsv1.SandboxConditionStateLost, "True", "SandboxLost", "Why"))
	lost.CreationTimestamp, lost.Status.Conditions[0].LastTransitionTime = born, metav1.NewTime(now.Add(-time.Minute))
	closed := sandboxWith(withCondition(agentsv1.SandboxConditionNetworkPolicyMissing, "True", "NetworkPolicyMissing", "Which"))
	closed.CreationTimestamp = born
	snapshot := func(name string, status paddockv1.SandboxSnapshotStatus) client.Object {
		return &paddockv1.SandboxSnapshot{
			Name: name, CreationTimestamp: born,
			Spec:   paddockv1.SandboxSnapshotSpec{SandboxName: "dev", Purpose: paddockv1.PurposeNamed},
			Status: status,
		}
	}

	for _, test := range []struct {
		name  string
		table table
		objs  []client.Object
		want  string
	}{
		{"empty", table{}, nil, "\n"},
		{"usual", table{}, []client.Object{child}, `
NAME   STATE    LEASE   PARENT   AGE
dev    Failed   45m     base     90s
`},
		{"a loss", table{}, []client.Object{child, lost}, `
NAME   STATE      LEASE   PARENT   AGE   WARNING
dev    Failed     45m     base     90s   -
dev    Starting   -       -        90s   lost files and processes 60s ago
`},
		{"a missing policy", table{noHeadings: true}, []client.Object{closed}, `
dev   Starting   -   -   90s   network policy missing
`},
		{"wide", table{wide: true, namespaces: true, noHeadings: true}, []client.Object{child}, `
team   dev   Failed   45m   base   90s   -   -   a,b   -   two lines ^[[2J
`},
		{"snapshots", table{layers: paddockv1.LayerCounts{"/own": 1, "/base": 2}}, []client.Object{
			snapshot("a", paddockv1.SandboxSnapshotStatus{}),
			snapshot("b", paddockv1.SandboxSnapshotStatus{
				SizeBytes: 64 << 20, Layers: []paddockv1.SnapshotLayer{{Name: "own", SizeBytes: 3 << 20}, {Name: "base", SizeBytes: 60 << 20}},
				Conditions: []metav1.Condition{{Type: "Ready", Status: "True"}},
			}),
			snapshot("c", paddockv1.SandboxSnapshotStatus{Conditions: []metav1.Condition{{Type: "Ready", Status: "False"}}}),
		}, `
NAME   STATE       SANDBOX   PURPOSE   OWN    SHARED   AGE
a      Capturing   dev       Named     -      -        90s
b      Ready       dev       Named     4MiB   60MiB    90s
c      Failed      dev       Named     -      -        90s
`},
	} {
		test.table.now = now
		for _, obj := range test.objs {
			test.table.add(obj)
		}
		var got strings.Builder
		if err := test.table.print(&got); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(test.want[1:], got.String()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", test.name, diff)
		}
	}
}
