package placement

import (
	"context"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

func cluster() Nodes {
	ready := corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}}
	return Nodes{
		{Name: "home", Status: ready},
		{Name: "cordoned", Status: ready, Spec: corev1.NodeSpec{Unschedulable: true}},
		{Name: "down"},
		{Name: "open", Status: ready},
	}
}

// patches keeps the last patch, as text.
type patches struct {
	client.Writer
	last string
}

func (p *patches) Patch(_ context.Context, obj client.Object, patch client.Patch, _ ...client.PatchOption) error {
	data, err := patch.Data(obj)
	p.last = string(data)
	return err
}

func TestEvacuate(t *testing.T) {
	const asked = `false <nil> {"metadata":{"labels":{"open.node.paddock.dev/copy":"true"},"uid":"u"}}`
	copyOn := func(node string) func(*paddockv1.SandboxSnapshot) {
		return func(snap *paddockv1.SandboxSnapshot) {
			snap.AssignTo(node)
			snap.Status.Copies = append(snap.Status.Copies, node)
		}
	}
	for name, tc := range map[string]struct {
		edit  func(*paddockv1.SandboxSnapshot)
		nodes Nodes
		want  string
	}{
		"the only copy":        {func(*paddockv1.SandboxSnapshot) {}, cluster(), asked},
		"still being captured": {func(snap *paddockv1.SandboxSnapshot) { snap.Status.Copies = nil }, cluster(), asked},
		"nowhere to go":        {func(*paddockv1.SandboxSnapshot) {}, cluster()[:3], "false <nil> "},
		"being fetched":        {func(snap *paddockv1.SandboxSnapshot) { snap.AssignTo("open") }, cluster(), "false <nil> "},
		"copied":               {copyOn("open"), cluster(), "true <nil> "},
		"copy is draining too": {copyOn("cordoned"), cluster(), asked},
		"copy is down":         {copyOn("down"), cluster(), asked},
		"copy is gone":         {copyOn("deleted"), cluster(), asked},
		"uploaded":             {func(snap *paddockv1.SandboxSnapshot) { snap.Status.UploadedAt = &metav1.Time{} }, cluster(), "true <nil> "},
		"another's":            {func(snap *paddockv1.SandboxSnapshot) { snap.Spec.Source.NodeName = "down" }, cluster(), "true <nil> "},
	} {
		snap := &paddockv1.SandboxSnapshot{UID: "u"}
		snap.Spec.Source, snap.Status.Copies = &paddockv1.SnapshotSource{NodeName: "home"}, []string{"home"}
		tc.edit(snap)
		var writer patches
		done, err := !tc.nodes.DependsOn(snap, "home"), tc.nodes.Evacuate(t.Context(), &writer, snap, "home")
		if got := fmt.Sprint(done, err) + " " + writer.last; got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestRefusal(t *testing.T) {
	for to, want := range map[string]string{
		"*": "", "open": "",
		"home":     `it is already on node "home"`,
		"cordoned": `node "cordoned" is cordoned or not Ready`,
		"down":     `node "down" is cordoned or not Ready`,
		"x":        `there is no Paddock node named "x"`,
	} {
		if got := cluster().Refusal("home", to); got != want {
			t.Errorf("%s: got %q, want %q", to, got, want)
		}
	}
	if cluster()[:3].Refusal("home", "*") == "" {
		t.Error("a move with nowhere to go is not refused")
	}
}

func TestCandidates(t *testing.T) {
	nodes := cluster()
	for _, name := range []string{"blue", "green", "tainted"} {
		nodes = append(nodes, corev1.Node{Name: name, Labels: map[string]string{"pool": name}, Status: nodes[0].Status})
	}
	nodes[len(nodes)-1].Spec.Taints = []corev1.Taint{{Key: "reserved", Effect: corev1.TaintEffectNoSchedule}}
	for want, spec := range map[string]corev1.PodSpec{
		"[blue green open]": {},
		"[blue]":            {NodeSelector: map[string]string{"pool": "blue"}},
		"[]":                {NodeSelector: map[string]string{"pool": "tainted"}},
		"[tainted]":         {NodeSelector: map[string]string{"pool": "tainted"}, Tolerations: []corev1.Toleration{{Key: "reserved"}}},
	} {
		seen := sets.New[string]()
		for seed := range 30 {
			pair := nodes.Candidates(&spec, "home", fmt.Sprint(seed))
			if seen.Insert(pair...); len(pair) > 2 || len(pair) == 2 && pair[0] == pair[1] {
				t.Errorf("the candidates are %v", pair)
			}
		}
		if got := fmt.Sprint(sets.List(seen)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
