package v1beta1

import "strings"

// IsReservedKey reports whether a label or annotation belongs to the controllers, not to users.
func IsReservedKey(key string) bool {
	return strings.HasPrefix(strings.TrimPrefix(key, "extensions."), "agents.x-k8s.io/")
}

// Labels on Sandboxes and their children. A hash is FNV-1a 32 of a name, as 8 hex digits.
const (
	// SandboxNameHashLabel (on every child) is the hash of its Sandbox's name.
	SandboxNameHashLabel = "agents.x-k8s.io/sandbox-name-hash"
	// SandboxAdoptableLabel (when "true") lets a Sandbox adopt an object that has no owner and the name of its child.
	SandboxAdoptableLabel = "agents.x-k8s.io/adoptable"
	// CreatedByLabel says what made the object.
	CreatedByLabel = "agents.x-k8s.io/created-by"
	// SandboxClaimUIDLabel is the UID of the claim that holds the Sandbox.
	SandboxClaimUIDLabel = "agents.x-k8s.io/claim-uid"
	// SandboxWarmPoolLabel is the hash of the name of the pool that holds the Sandbox.
	SandboxWarmPoolLabel = "agents.x-k8s.io/warm-pool-sandbox"
	// SafeToEvictAnnotation lets the cluster autoscaler remove the node of a pool member that is unclaimed.
	SafeToEvictAnnotation = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	// SandboxTemplateHashLabel identifies the blueprint that a pool's member was made from.
	SandboxTemplateHashLabel = "agents.x-k8s.io/sandbox-template-hash"
	// SandboxTemplateRefHashLabel is the hash of the name of the Sandbox's template.
	SandboxTemplateRefHashLabel = "agents.x-k8s.io/sandbox-template-ref-hash"

	// SandboxLaunchTypeLabel says whether the Sandbox was started ahead of its claim.
	SandboxLaunchTypeLabel = "agents.x-k8s.io/launch-type"
	// SandboxLaunchTypeCold marks a Sandbox that was started for its claim.
	SandboxLaunchTypeCold = "cold"
	// SandboxLaunchTypeWarm marks a Sandbox that a pool started.
	SandboxLaunchTypeWarm = "warm"
)

// InheritedLabels go from a Sandbox itself to its Pod.
var InheritedLabels = []string{CreatedByLabel, SandboxClaimUIDLabel, SandboxWarmPoolLabel, SandboxTemplateRefHashLabel}

// Annotations on Sandboxes and their Pods.
const (
	// SandboxPodNameAnnotation names the Sandbox's Pod, where that differs from the Sandbox's name.
	SandboxPodNameAnnotation = "agents.x-k8s.io/pod-name"
	// SandboxTemplateRefAnnotation names the Sandbox's template.
	SandboxTemplateRefAnnotation = "agents.x-k8s.io/sandbox-template-ref"
	// SandboxClaimNameAnnotation names the claim that holds the Sandbox.
	SandboxClaimNameAnnotation = "agents.x-k8s.io/claim-name"
	// SandboxPropagatedLabelsAnnotation lists the keys of a Pod's labels that came from podTemplate.
	SandboxPropagatedLabelsAnnotation = "agents.x-k8s.io/propagated-labels"
	// SandboxPropagatedAnnotationsAnnotation is the same list for a Pod's annotations.
	SandboxPropagatedAnnotationsAnnotation = "agents.x-k8s.io/propagated-annotations"
)
