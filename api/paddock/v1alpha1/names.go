package v1alpha1

import corev1 "k8s.io/api/core/v1"

const (
	// RuntimeClassName sends a Pod to a Paddock node.
	RuntimeClassName = "paddock"

	// BaseImage is the image that every Paddock node has without a registry.
	BaseImage = "paddock.local/base"

	// NodeLabel is "true" on every Paddock node.
	NodeLabel = "paddock.dev/node"

	// ForkLimitAnnotation (on a Node) is the most children that one fork may make there.
	ForkLimitAnnotation = "paddock.dev/fork-limit"

	// ForkLeaseAnnotation (on a Node) is the default lease of a fork's child, as a Go duration.
	ForkLeaseAnnotation = "paddock.dev/fork-lease"

	// SnapshotAnnotation (on a Pod) names the SandboxSnapshot that it starts from.
	SnapshotAnnotation = "paddock.dev/snapshot"

	// PendingSnapshotAnnotation (on a Sandbox) names the SandboxSnapshot that its next Pod starts
	// from. It is removed once a Pod has restored every page of it.
	PendingSnapshotAnnotation = "paddock.dev/pending-snapshot"

	// DiscardSnapshotAnnotation (on a Sandbox) names its pending snapshot, and gives that up. Paddock
	// then removes both annotations.
	DiscardSnapshotAnnotation = "paddock.dev/discard-snapshot"

	// ForkedFromAnnotation (on a Sandbox) names the Sandbox that it is a fork of.
	ForkedFromAnnotation = "paddock.dev/forked-from"

	// FromSnapshotAnnotation (on a Sandbox) names the snapshot that it first started from, which may be gone.
	FromSnapshotAnnotation = "paddock.dev/from-snapshot"

	// EndProcessesAnnotation (on a Sandbox) names a snapshot of which the Sandbox is to get only the
	// files. The Pod then has it too, and its node starts a new kernel on them.
	EndProcessesAnnotation = "paddock.dev/end-processes"

	// NameVariableAnnotation (on a Pod) names a variable of its commands that holds the sandbox's name.
	// The node sets it when the Pod starts from a Named or Fork snapshot, which has the source's name.
	NameVariableAnnotation = "paddock.dev/name-variable"

	// ExecInSessionAnnotation (on a Pod), when "true", runs its commands with the user and working
	// directory of the built template that it starts from, in place of the container's.
	ExecInSessionAnnotation = "paddock.dev/exec-in-session"
)

// Limits in a ResourceQuota that Paddock enforces, on the Named snapshots of its namespace.
const (
	// ResourceSnapshots is how many there may be.
	ResourceSnapshots corev1.ResourceName = "paddock.dev/snapshots"

	// ResourceSnapshotBytes is the total size at which no more are taken.
	ResourceSnapshotBytes corev1.ResourceName = "paddock.dev/snapshot-bytes"
)

// Conditions that a Paddock node sets on its Pods.
const (
	// PodRestored is on Pods that start from a snapshot. It is True once every page is loaded, so
	// that the Pod no longer needs the snapshot.
	PodRestored corev1.PodConditionType = "paddock.dev/Restored"

	// PodStateLost is True once a Pod's processes have lost their memory, or have gone back to a checkpoint.
	PodStateLost corev1.PodConditionType = "paddock.dev/StateLost"
)

// Reasons of the condition PodStateLost.
const (
	// StateLostReasonRestarted means that a container was started again, with the files that it had.
	StateLostReasonRestarted = "Restarted"
	// StateLostReasonSandboxLost means that the whole sandbox ended, and its root filesystems went with it.
	StateLostReasonSandboxLost = "SandboxLost"
	// StateLostReasonRecovered means that the sandbox ended, and went back to the checkpoint whose time
	// is the condition's lastProbeTime.
	StateLostReasonRecovered = "Recovered"
	// StateLostReasonFilesRecovered is that for a sandbox whose processes started afresh.
	StateLostReasonFilesRecovered = "FilesRecovered"
)

// Reasons that a Paddock node gives in a Pod's status.reason, with phase Failed.
const (
	// PodReasonUnsupported means that the Pod asks for something that the node cannot honour.
	PodReasonUnsupported = "Unsupported"

	// PodReasonRestoreFailed means that the Pod's snapshot could not be restored. Nothing ran.
	PodReasonRestoreFailed = "RestoreFailed"
)

// Reasons that a Paddock node gives for a waiting container, beside the kubelet's own.
const (
	// ContainerReasonPulling carries the progress of an image pull in its message.
	ContainerReasonPulling = "Pulling"
)
