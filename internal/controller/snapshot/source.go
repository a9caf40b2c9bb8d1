package snapshot

import (
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/placement"
)

// subject is the Sandbox that a snapshot names, its Pod, and what it has pending. Each may be nil.
type subject struct {
	sandbox *agentsv1.Sandbox
	pod     *corev1.Pod
	pending *paddockv1.SandboxSnapshot
	// nodes are read only if something is pending.
	nodes placement.Nodes
	// checkpoint is the one that the snapshot asks for, if any.
	checkpoint agentsv1.Point
}

// refusal is why a capture or a fork cannot be done.
type refusal struct{ reason, message string }

func unavailable(format string, args ...any) *refusal {
	return &refusal{paddockv1.SnapshotReasonSourceUnavailable, fmt.Sprintf(format, args...)}
}

// resolve decides what a new snapshot captures. It returns neither a source nor a refusal while
// the Sandbox is between running and paused.
func resolve(snap *paddockv1.SandboxSnapshot, s subject) (*paddockv1.SnapshotSource, *refusal) {
	sb := s.sandbox
	switch {
	case snap.Spec.Purpose == paddockv1.PurposePause:
		return nil, unavailable("only the Sandbox controller makes Pause snapshots: use the pause verb")
	case snap.Spec.Purpose == paddockv1.PurposeRecovery:
		return nil, unavailable("only the Sandbox controller makes Recovery snapshots")
	case sb == nil || sb.DeletionTimestamp != nil:
		return nil, unavailable("there is no Sandbox named %q", snap.Spec.SandboxName)
	}
	if volume := placement.WritableVolume(&sb.Spec.SandboxBlueprint); volume != "" && snap.Spec.Purpose == paddockv1.PurposeFork {
		return nil, unavailable("volume %q is a writable PersistentVolumeClaim, which a snapshot does not hold", volume)
	}
	source, refused := locate(s)
	if source != nil {
		source.SandboxUID, source.Origin = sb.UID, originOf(sb)
	}
	return source, refused
}

// locate finds a Sandbox's memory.
func locate(s subject) (*paddockv1.SnapshotSource, *refusal) {
	sb, pending := s.sandbox, paddockv1.PendingSnapshot(s.sandbox)
	obstacle := sb.Obstacle()
	switch {
	case s.checkpoint.Name != "":
		return &paddockv1.SnapshotSource{NodeName: s.checkpoint.NodeName, CheckpointID: s.checkpoint.Name}, nil
	case pending != "" && sb.Condition(agentsv1.SandboxConditionReady) == nil:
		return nil, nil
	case s.running() && (pending == "" || s.pod.Annotations[paddockv1.SnapshotAnnotation] == pending):
		return &paddockv1.SnapshotSource{NodeName: s.pod.Spec.NodeName, PodUID: s.pod.UID}, nil
	case pending == "" && sb.Status.PodUID == "" && sb.Is(agentsv1.SandboxConditionReady):
		return nil, unavailable("%s", paddockv1.NotOnPaddockNode(sb.Status.NodeName))
	case pending == "" && obstacle != nil:
		return nil, unavailable("it is not running: %s", obstacle.Message)
	case pending == "":
		return nil, unavailable("it is not running")
	case sb.Status.PodUID != "" || obstacle == nil:
		return nil, nil
	case s.pending == nil || s.pending.Failed():
		return nil, unavailable("it is not running, and its snapshot %q is missing or failed", pending)
	case !s.pending.Captured():
		return nil, nil
	}
	holder := s.nodes.Holder(s.pending)
	if holder == "" {
		return nil, unavailable("no node that has its snapshot %q is left: resume it first", pending)
	}
	return &paddockv1.SnapshotSource{NodeName: holder, SnapshotUID: s.pending.UID}, nil
}

// running reports whether the Sandbox's memory is in a live Pod on a Paddock node.
func (s subject) running() bool {
	return s.pod != nil && s.pod.UID == s.sandbox.Status.PodUID && s.pod.DeletionTimestamp == nil && s.pod.Status.Phase == corev1.PodRunning
}

// originOf keeps what describes a Sandbox, such as the label that its NetworkPolicy selects, and
// drops what identifies it.
func originOf(sb *agentsv1.Sandbox) *paddockv1.SnapshotOrigin {
	origin := &paddockv1.SnapshotOrigin{
		Labels:       maps.Clone(sb.Labels),
		TemplateName: sb.Annotations[agentsv1.SandboxTemplateRefAnnotation],
		Blueprint:    *sb.Spec.SandboxBlueprint.DeepCopy(),
	}
	maps.DeleteFunc(origin.Labels, func(key, _ string) bool {
		return agentsv1.IsReservedKey(key) && key != agentsv1.SandboxTemplateRefHashLabel
	})
	pod := &origin.Blueprint.PodTemplate
	pod.Spec.Hostname = ""
	if sb.Annotations[paddockv1.E2BStartedAnnotation] != "" {
		pod.ObjectMeta.Annotations = labels.Merge(pod.ObjectMeta.Annotations, labels.Set{paddockv1.NameVariableAnnotation: paddockv1.E2BSandboxIDVariable})
	}
	return origin
}
