package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// InstallationName is the name of a cluster's one Installation.
const InstallationName = "paddock"

// Annotations that the operator puts on a Paddock node that shares a host with a kubelet.
const (
	// HostAnnotation names the kubelet's Node.
	HostAnnotation = "paddock.dev/host"

	// PodCIDRAnnotation holds the addresses of the node's Pods. They cannot be in spec.podCIDR,
	// where a range outside the cluster's own keeps the controller manager from starting.
	PodCIDRAnnotation = "paddock.dev/pod-cidr"
)

// HostedNodeName returns the name of the Paddock node on a host.
func HostedNodeName(host string) string { return host + "-paddock" }

// Installation is Paddock in a cluster. It has no namespace, since it owns objects that have none.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="self.metadata.name == 'paddock'",message="a cluster has one Installation, named paddock"
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Version,type=string,JSONPath=`.status.observedVersion`
// +kubebuilder:printcolumn:name=Available,type=string,JSONPath=`.status.conditions[?(@.type=="Available")].status`
// +kubebuilder:printcolumn:name=Degraded,type=string,JSONPath=`.status.conditions[?(@.type=="Degraded")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type Installation struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:default={}
	// +optional
	Spec InstallationSpec `json:"spec"`
	// +optional
	Status InstallationStatus `json:"status,omitzero"`
}

// InstallationSpec says where and how Paddock runs. The version is the operator's own.
type InstallationSpec struct {
	// infra places the server.
	// +optional
	Infra NodePlacement `json:"infra,omitzero"`
	// workloads chooses the hosts that run sandboxes.
	// +optional
	Workloads NodePlacement `json:"workloads,omitzero"`

	// serverReplicas all serve requests, and one of them runs the controllers.
	// +kubebuilder:default=2
	// +kubebuilder:validation:Minimum=1
	ServerReplicas int32 `json:"serverReplicas,omitempty"`

	// compositions switches on environments.
	// +kubebuilder:default=true
	Compositions *bool `json:"compositions,omitempty"`
	// gateway switches on the gRPC gateway for apps.
	// +kubebuilder:default=true
	Gateway *bool `json:"gateway,omitempty"`
	// maintenance switches on node maintenance.
	// +kubebuilder:default=true
	Maintenance *bool `json:"maintenance,omitempty"`

	// +kubebuilder:default={}
	// +optional
	Node NodeSettings `json:"node,omitzero"`

	// bucket is the URL of a bucket that snapshots are uploaded to.
	// +kubebuilder:validation:Pattern=`^(s3|gs|azblob|file)://`
	Bucket string `json:"bucket,omitempty"`
	// envSecret names a Secret in paddock-system whose keys become the environment of the server
	// and the nodes, such as the bucket's credentials or a proxy.
	EnvSecret string `json:"envSecret,omitempty"`

	// sandboxDomain is the domain, and perhaps port, under which a sandbox's port is PORT-ID.domain.
	SandboxDomain string `json:"sandboxDomain,omitempty"`
	// clusterDomain ends every Service's name in DNS.
	// +kubebuilder:default=cluster.local
	// +kubebuilder:validation:Pattern=`^[a-z0-9][a-z0-9.-]*$`
	ClusterDomain string `json:"clusterDomain,omitempty"`
	// clusterDNS is the address of the cluster's DNS, if that is not the Service kube-system/kube-dns.
	// +kubebuilder:validation:Format=ipv4
	ClusterDNS string `json:"clusterDNS,omitempty"`
}

// NodeSettings apply to every Paddock node.
type NodeSettings struct {
	// sharePercent is how much of its host's CPU, memory and disk a node offers to the scheduler.
	// +kubebuilder:default=50
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	SharePercent int32 `json:"sharePercent,omitempty"`

	// checkpointInterval is the most work that a crash may cost a sandbox that does not say, or "off".
	// +kubebuilder:default="1m"
	// +kubebuilder:validation:Pattern=`^(off|[1-9][0-9]{0,4}[smh])$`
	CheckpointInterval string `json:"checkpointInterval,omitempty"`

	// port is the host's port for the node's API. The next one, on loopback, is for its probe.
	// +kubebuilder:default=10350
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65534
	Port int32 `json:"port,omitempty"`

	// dataDir holds images, snapshots and volumes on each host. Uninstalling removes it, so it must
	// end in /paddock-node.
	// +kubebuilder:default=/var/lib/paddock-node
	// +kubebuilder:validation:MaxLength=200
	// +kubebuilder:validation:Pattern=`^(/[\w-][\w.-]*)+/paddock-node$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="dataDir is immutable"
	DataDir string `json:"dataDir,omitempty"`

	// podCIDR holds the addresses of all sandboxes, a /21 for each node. Nothing else may use it.
	// +kubebuilder:default="100.80.0.0/12"
	// +kubebuilder:validation:MaxLength=18
	// +kubebuilder:validation:XValidation:rule="isCIDR(self) && cidr(self) == cidr(self).masked() && cidr(self).ip().family() == 4 && cidr(self).prefixLength() <= 21",message="podCIDR must be an IPv4 network of /21 or larger"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="podCIDR is immutable"
	PodCIDR string `json:"podCIDR,omitempty"`
}

// NodePlacement says on which hosts some Pods may run.
type NodePlacement struct {
	// nodeSelector lists labels that a host must have.
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	// affinity applies as well as nodeSelector.
	Affinity *corev1.Affinity `json:"affinity,omitempty"`
	// tolerations are added to the default ones.
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
}

// Phase is where an Installation is in its life.
type Phase string

// The phases of an Installation.
const (
	PhaseEmpty     Phase = ""
	PhaseDeploying Phase = "Deploying"
	PhaseDeployed  Phase = "Deployed"
	PhaseUpgrading Phase = "Upgrading"
	PhaseDeleting  Phase = "Deleting"
	PhaseDeleted   Phase = "Deleted"
	PhaseError     Phase = "Error"
)

// The conditions of an Installation.
const (
	ConditionAvailable   = "Available"
	ConditionProgressing = "Progressing"
	ConditionDegraded    = "Degraded"
)

// InstallationStatus is what the operator has seen and done.
type InstallationStatus struct {
	Phase Phase `json:"phase,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []Condition `json:"conditions,omitempty"`

	// operatorVersion is that of the running operator.
	OperatorVersion string `json:"operatorVersion,omitempty"`
	// targetVersion is the one being installed.
	TargetVersion string `json:"targetVersion,omitempty"`
	// observedVersion is the last one that was rolled out completely.
	ObservedVersion string `json:"observedVersion,omitempty"`

	// operatorImage says which operator this status is about.
	OperatorImage string `json:"operatorImage,omitempty"`
	// observedGeneration says which spec this status is about.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
}

// Condition is one aspect of an Installation's health.
type Condition struct {
	// type names the aspect.
	Type string `json:"type"`
	// status is True, False or Unknown.
	Status metav1.ConditionStatus `json:"status"`
	// reason is the cause, in one word.
	Reason string `json:"reason,omitempty"`
	// message explains it.
	Message string `json:"message,omitempty"`
	// lastHeartbeatTime is when any of the above last changed.
	// +optional
	LastHeartbeatTime metav1.Time `json:"lastHeartbeatTime,omitzero"`
	// lastTransitionTime is when status last changed.
	// +optional
	LastTransitionTime metav1.Time `json:"lastTransitionTime,omitzero"`
}

// Condition returns the condition of a type, or the zero Condition.
func (s *InstallationStatus) Condition(kind string) Condition {
	for _, c := range s.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return Condition{}
}

// InstallationList is a list of Installations.
//
// +kubebuilder:object:root=true
type InstallationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Installation `json:"items"`
}
