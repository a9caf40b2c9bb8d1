package v1beta1

// Confinement records the directions in which NetworkPolicies limit a Sandbox. A direction that has
// been limited stays so, in the Sandbox and in its copies: it never returns to the defaults.
type Confinement struct {
	// ingress is set once a policy has limited who may connect to the Sandbox.
	// +optional
	Ingress *Isolation `json:"ingress,omitempty"`

	// egress is set once a policy has limited where the Sandbox may connect to.
	// +optional
	Egress *Isolation `json:"egress,omitempty"`
}

// Isolation says that traffic in one direction is refused unless a NetworkPolicy allows it.
type Isolation struct {
	// policies names those that apply, or those that last did if none does. It is empty if they are unknown.
	// +listType=atomic
	// +optional
	Policies []string `json:"policies,omitempty"`

	// internet is true if those policies allow egress to every public address.
	// +optional
	Internet bool `json:"internet,omitempty"`
}

// The NetworkPolicyMissing condition and its reasons. It is absent until it is first True.
const (
	// SandboxConditionNetworkPolicyMissing is True while no policy selects the Sandbox in a direction
	// that its confinement limits. It has no traffic in that direction.
	SandboxConditionNetworkPolicyMissing ConditionType = "NetworkPolicyMissing"
	// SandboxReasonNetworkPolicyMissing goes with it. In Ready and Stalled, it means that no Pod starts.
	SandboxReasonNetworkPolicyMissing = "NetworkPolicyMissing"
	// SandboxReasonNetworkPolicyFound means that a policy selects the Sandbox again.
	SandboxReasonNetworkPolicyFound = "NetworkPolicyFound"
	// SandboxReasonLessConfined means that no Pod starts, because a policy that nobody chose for the
	// Sandbox would give it traffic that the source of its snapshot did not have.
	SandboxReasonLessConfined = "LessConfined"
)
