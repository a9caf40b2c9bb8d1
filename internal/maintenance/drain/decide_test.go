package drain

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	repairmanv1 "paddock.dev/paddock/api/repairman/v1"
)

// scene is node "here", cordoned for a request, with one running sandbox, and node "there".
type scene struct {
	view
	sb  *agentsv1.Sandbox
	pod *corev1.Pod
}

func newScene(edits ...func(*scene)) *scene {
	s := &scene{now: time.Unix(1_000_000, 0), name: "here", request: &repairmanv1.MaintenanceRequest{Name: "r"}}
	for _, name := range []string{"here", "there"} {
		node := corev1.Node{Name: name, Labels: map[string]string{paddockv1.NodeLabel: "true"}}
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		s.peers = append(s.peers, node)
	}
	s.node = &s.peers[0]
	s.node.Spec.Unschedulable = true
	s.sb = &agentsv1.Sandbox{Name: "box", Annotations: map[string]string{}, Status: agentsv1.SandboxStatus{
		Phase: agentsv1.SandboxRunning, NodeName: "here", PodUID: "pod", Conditions: []metav1.Condition{{Type: "Ready", Status: metav1.ConditionTrue}},
	}}
	s.pod = &corev1.Pod{Name: "box", Status: corev1.PodStatus{Phase: corev1.PodRunning}}
	for _, edit := range edits {
		edit(s)
	}
	s.occupants = append(s.occupants, occupant{s.pod, s.sb})
	return s
}

// attempted records an attempt, whose snapshot is "s".
func (s *scene) attempted(operation agentsv1.OperationType) {
	s.sb.Status.Drain = &agentsv1.SandboxDrain{NodeName: "here", Time: metav1.NewTime(s.now), Operation: operation, Snapshot: "s"}
}

func (s *scene) failed(operation agentsv1.OperationType) {
	s.attempted(operation)
	s.sb.Status.LastOperation = &agentsv1.Operation{Type: operation, Snapshot: "s", Result: agentsv1.OperationFailed, Message: "disk full"}
}

func noRequest(s *scene)  { s.request = nil }
func uncordoned(s *scene) { s.node.Spec.Unschedulable = false }
func ourCordon(s *scene) {
	s.node.Annotations = map[string]string{repairmanv1.CordonedForAnnotation: "r"}
}
func notReady(s *scene)    { s.node.Status.Conditions = nil }
func ordinary(s *scene)    { s.node.Labels = nil }
func alone(s *scene)       { s.peers = s.peers[:1] }
func later(s *scene)       { s.now = s.now.Add(retryAfter) }
func evicted(s *scene)     { s.sb.Status.Eviction = &agentsv1.SandboxEviction{NodeName: "here"} }
func released(s *scene)    { evicted(s); s.sb.Status.Eviction.Released = true }
func anchored(s *scene)    { s.sb.Spec.PodTemplate.Spec.NodeName = "here" }
func moved(s *scene)       { s.attempted(agentsv1.OperationMove); s.pod, s.sb.Status.NodeName = nil, "there" }
func moveFailed(s *scene)  { s.failed(agentsv1.OperationMove) }
func pauseFailed(s *scene) { s.failed(agentsv1.OperationPause) }
func crashed(s *scene)     { s.pod.Status.ContainerStatuses = make([]corev1.ContainerStatus, 1) }
func repaused(s *scene)    { paddockv1.SetPendingSnapshot(s.sb, "the owner's") }

// onlyRecorded is as if the controller had died between its two writes.
func onlyRecorded(s *scene) { moveFailed(s); s.sb.Status.Drain.Snapshot = "never requested" }

func moving(s *scene) {
	s.attempted(agentsv1.OperationMove)
	paddockv1.SetPendingSnapshot(s.sb, "s")
	s.pod, s.sb.Annotations[paddockv1.MoveAnnotation], s.sb.Status.Phase = nil, paddockv1.AnyOtherNode, agentsv1.SandboxMoving
}

func paused(s *scene) {
	s.attempted(agentsv1.OperationPause)
	paddockv1.SetPendingSnapshot(s.sb, "s")
	s.pod, s.sb.Spec.OperatingMode, s.sb.Status.Phase = nil, agentsv1.SandboxOperatingModeSuspended, agentsv1.SandboxPaused
}

func pausing(s *scene) { paused(s); s.sb.Status.Phase = agentsv1.SandboxPausing }

func pooled(s *scene) {
	s.sb.OwnerReferences = []metav1.OwnerReference{{APIVersion: extv1.GroupVersion.String(), Kind: "SandboxWarmPool", Controller: new(true)}}
}

func daemon(s *scene) {
	s.sb, s.pod.OwnerReferences = nil, []metav1.OwnerReference{{Kind: "DaemonSet", Controller: new(true)}}
}

func crowded(s *scene) {
	for range 2 * maxInFlight {
		s.occupants = append(s.occupants, occupant{s.pod, s.sb.DeepCopy()})
	}
}

func snapshot(s *scene) {
	s.snapshots = []paddockv1.SandboxSnapshot{{
		Spec:   paddockv1.SandboxSnapshotSpec{Source: &paddockv1.SnapshotSource{NodeName: "here"}},
		Status: paddockv1.SandboxSnapshotStatus{Conditions: []metav1.Condition{{Type: "Ready", Status: metav1.ConditionTrue}}},
	}}
}

// summary names a plan's writes, and then gives what the request is told.
func summary(v view, p plan) string {
	if p.cordon != nil {
		return fmt.Sprint("cordon ", p.cordon.Spec.Unschedulable)
	}
	text := strings.Repeat("wake ", len(p.wake)) + strings.Repeat("discard ", len(p.discard)) + strings.Repeat("evict ", len(p.evict)) + strings.Repeat("copy ", len(p.copyOff))
	for _, c := range p.update {
		switch {
		case heldOn(c.from) != heldOn(c.to):
			text += "release "
		case c.to.Status.Drain == nil:
			text += "forget "
		case pausedByDrain(c.to):
			text += "pause (" + c.to.Status.Drain.Reason + ") "
		case paddockv1.MovingTo(c.to) != "":
			text += "move "
		}
	}
	if v.request != nil {
		drained := report(v, p).Conditions[0]
		text += drained.Reason + ": " + drained.Message
	}
	return strings.TrimSpace(text)
}

func TestDecide(t *testing.T) {
	type edits = []func(*scene)
	const waiting = "Draining: Waiting for 1 sandbox"
	for name, test := range map[string]struct {
		edits
		want string
	}{
		"the cordon comes first":                        {edits{uncordoned}, "cordon true"},
		"ours is lifted":                                {edits{ourCordon, noRequest}, "cordon false"},
		"another's stays and moves nothing":             {edits{noRequest}, ""},
		"a sandbox moves":                               {nil, "move " + waiting},
		"a few at a time":                               {edits{crowded}, "move move move move Draining: Waiting for 9 sandboxes"},
		"between Pods it has not left":                  {edits{moving, snapshot}, waiting},
		"moved":                                         {edits{moved}, "Drained: 1 sandbox moved"},
		"anchored":                                      {edits{anchored}, `pause (its podTemplate names node "here") ` + waiting},
		"nowhere to go":                                 {edits{alone}, "pause (no other Paddock node is Ready and uncordoned) " + waiting},
		"a pause follows a failed move":                 {edits{moveFailed, later}, "pause (disk full) " + waiting},
		"a failed pause leaves it running":              {edits{pauseFailed}, "Blocked: Waiting for 1 sandbox: Sandbox /box could be neither moved nor paused: disk full"},
		"and is tried again":                            {edits{pauseFailed, later}, "move " + waiting},
		"an attempt that was only recorded is repeated": {edits{onlyRecorded}, "move " + waiting},
		"a pause in progress":                           {edits{pausing}, waiting},
		"a node that is down":                           {edits{notReady}, "Blocked: Waiting for 1 sandbox: the node is not Ready, so its sandboxes cannot be saved"},
		"a pool's member":                               {edits{pooled}, "discard " + waiting},
		"an ordinary node":                              {edits{ordinary}, "evict Draining: Waiting for 1 Pod"},
		"a DaemonSet's Pod":                             {edits{daemon}, "Drained:"},
		"an only copy":                                  {edits{paused, snapshot}, "copy Draining: Waiting for 1 snapshot"},
		"with nowhere to go":                            {edits{paused, snapshot, alone}, "Drained: 1 sandbox paused in place, 1 snapshot left with no copy elsewhere"},
		"no resume under a cordon":                      {edits{paused, noRequest}, ""},
		"nor before the node is Ready":                  {edits{paused, noRequest, uncordoned, notReady}, ""},
		"resumed afterwards":                            {edits{paused, noRequest, uncordoned}, "wake"},
		"or when the node is deleted":                   {edits{paused, noRequest, func(s *scene) { s.node = nil }}, "wake"},
		"but not from its owner's pause":                {edits{paused, repaused, noRequest, uncordoned}, "forget"},
		"an eviction moves it":                          {edits{noRequest, evicted}, "move"},
		"and is held for snapshots":                     {edits{noRequest, evicted, moved, snapshot}, "copy"},
		"and then let go":                               {edits{noRequest, evicted, moved}, "release"},
		"no pause without a cordon":                     {edits{noRequest, evicted, uncordoned, anchored}, "release"},
		"nor endless moves":                             {edits{noRequest, evicted, uncordoned, moveFailed, later}, "release"},
		"a crashed one is let go":                       {edits{evicted, crashed}, "evict release Draining: Waiting for 1 Pod"},
	} {
		t.Run(name, func(t *testing.T) {
			v := newScene(test.edits...).view
			if got := summary(v, decide(v)); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestDecideEviction(t *testing.T) {
	for name, test := range map[string]struct {
		scene *scene
		want  answer
		mark  string
	}{
		"running":                   {newScene(), hold, "here"},
		"on an ordinary node":       {newScene(ordinary), allow, ""},
		"finished":                  {newScene(func(s *scene) { s.pod.Status.Phase = corev1.PodFailed }), allow, ""},
		"not yet let go":            {newScene(evicted, moved), hold, "here"},
		"between Pods":              {newScene(moving), hold, ""},
		"paused":                    {newScene(paused), gone, ""},
		"its new Pod is spared":     {newScene(released, uncordoned), gone, ""},
		"unless that is to go, too": {newScene(released), hold, "here"},
	} {
		s := test.scene
		if s.pod == nil {
			s.node = nil
		}
		got, eviction := decideEviction(s.sb, s.pod, s.node)
		if mark := heldOn(withEviction(s.sb, eviction)); got != test.want || mark != test.mark || mark == "" && eviction != nil {
			t.Errorf("%s: got %d and %q, want %d and %q", name, got, mark, test.want, test.mark)
		}
	}
}
