package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Composition says what a composite is made of.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=crossplane,shortName=comp
// +kubebuilder:printcolumn:name="XR-KIND",type=string,JSONPath=".spec.compositeTypeRef.kind"
// +kubebuilder:printcolumn:name="AGE",type=date,JSONPath=".metadata.creationTimestamp"
type Composition struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   CompositionSpec   `json:"spec"`
	Status CompositionStatus `json:"status,omitempty,omitzero"`
}

// CompositionList is a list of Compositions.
//
// +kubebuilder:object:root=true
type CompositionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Composition `json:"items"`
}

// CompositionRevision is one version of a Composition.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=crossplane,shortName=comprev
// +kubebuilder:printcolumn:name="REVISION",type=integer,JSONPath=".spec.revision"
// +kubebuilder:printcolumn:name="XR-KIND",type=string,JSONPath=".spec.compositeTypeRef.kind"
// +kubebuilder:printcolumn:name="AGE",type=date,JSONPath=".metadata.creationTimestamp"
type CompositionRevision struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is a copy of one that has been checked. Its schema would only slow the API server's start.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Spec CompositionRevisionSpec `json:"spec"`
}

// CompositionRevisionList is a list of CompositionRevisions.
//
// +kubebuilder:object:root=true
type CompositionRevisionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []CompositionRevision `json:"items"`
}

// Values of a Composition's mode.
const (
	ModeResources = "Resources"
	ModePipeline  = "Pipeline"
)

// CompositionSpec holds templates, either directly or in the steps of a pipeline.
type CompositionSpec struct {
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
	CompositeTypeRef TypeReference `json:"compositeTypeRef"`
	// Mode defaults to Pipeline if there is a pipeline and no resources, and otherwise to Resources.
	// +kubebuilder:validation:Enum=Resources;Pipeline
	Mode        string                    `json:"mode,omitempty"`
	PatchSets   []PatchSet                `json:"patchSets,omitempty"`
	Resources   []ComposedTemplate        `json:"resources,omitempty"`
	Environment *EnvironmentConfiguration `json:"environment,omitempty"`
	Pipeline    []PipelineStep            `json:"pipeline,omitempty"`
	// WriteConnectionSecretsToNamespace is where a composite that names no connection Secret gets one.
	WriteConnectionSecretsToNamespace *string `json:"writeConnectionSecretsToNamespace,omitempty"`
	// PublishConnectionDetailsWithStoreConfigRef is in most exported files. It has no effect.
	PublishConnectionDetailsWithStoreConfigRef *Reference `json:"publishConnectionDetailsWithStoreConfigRef,omitempty"`
}

// CompositionStatus says whether a Composition can be used.
type CompositionStatus struct {
	ConditionedStatus `json:",inline"`
}

// CompositionRevisionSpec is a Composition's spec at one time.
type CompositionRevisionSpec struct {
	CompositionSpec `json:",inline"`

	// Revision is highest for the current version. It rises when a Composition returns to this one.
	Revision int64 `json:"revision"`
}

// ComposedTemplate describes one object of a composite.
type ComposedTemplate struct {
	// Name lets templates be added, removed and reordered. Without names, position is identity.
	Name *string `json:"name,omitempty"`
	// Base is the object before patches. A pipeline step omits it to patch an earlier step's object.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Base              runtime.RawExtension `json:"base,omitzero"`
	Patches           []Patch              `json:"patches,omitempty"`
	ConnectionDetails []ConnectionDetail   `json:"connectionDetails,omitempty"`
	// ReadinessChecks must all pass. With none, the object's Ready condition must be True.
	ReadinessChecks []ReadinessCheck `json:"readinessChecks,omitempty"`
}

// PipelineStep is a call of one of the built-in functions.
type PipelineStep struct {
	// Step names the step.
	Step        string         `json:"step"`
	FunctionRef Reference      `json:"functionRef"`
	Input       *FunctionInput `json:"input,omitempty"`
}

// The API groups of the inputs that are understood.
const (
	InputGroupPatchAndTransform  = "pt.fn.crossplane.io"
	InputGroupEnvironmentConfigs = "environmentconfigs.fn.crossplane.io"
)

// FunctionInput is the union of the built-in functions' inputs. Unknown fields are let through,
// so that another function is refused for its name and not for its input.
//
// +kubebuilder:pruning:PreserveUnknownFields
type FunctionInput struct {
	metav1.TypeMeta `json:",inline"`

	// Resources, and all but Spec, are for patch-and-transform.
	Resources                  []ComposedTemplate        `json:"resources,omitempty"`
	PatchSets                  []PatchSet                `json:"patchSets,omitempty"`
	Environment                *EnvironmentConfiguration `json:"environment,omitempty"`
	WriteConnectionSecretToRef *SecretTemplate           `json:"writeConnectionSecretToRef,omitempty"`

	// Spec is for environment-configs.
	// +kubebuilder:pruning:PreserveUnknownFields
	Spec *EnvironmentConfiguration `json:"spec,omitempty"`
}

// SecretTemplate names the Secret for the details of a composite that has none of its own.
type SecretTemplate struct {
	// Name is the Secret's name before patches.
	Name string `json:"name,omitempty"`
	// Namespace is its namespace before patches.
	Namespace string `json:"namespace,omitempty"`
	// Patches go from the composite to "name" or "namespace".
	Patches []Patch `json:"patches,omitempty"`
}

// ConnectionDetailType says where a connection detail comes from.
type ConnectionDetailType string

// Types of connection detail.
const (
	ConnectionDetailTypeUnknown                 ConnectionDetailType = "Unknown"
	ConnectionDetailTypeFromConnectionSecretKey ConnectionDetailType = "FromConnectionSecretKey"
	ConnectionDetailTypeFromFieldPath           ConnectionDetailType = "FromFieldPath"
	ConnectionDetailTypeFromValue               ConnectionDetailType = "FromValue"
)

// ConnectionDetail is one key of a composite's connection Secret.
type ConnectionDetail struct {
	// Name is the key. It defaults to FromConnectionSecretKey.
	Name *string `json:"name,omitempty"`
	// Type, if empty, follows from the first that is set of Value, FromConnectionSecretKey and FromFieldPath.
	// +kubebuilder:validation:Enum=FromConnectionSecretKey;FromFieldPath;FromValue
	Type ConnectionDetailType `json:"type,omitempty"`
	// FromConnectionSecretKey is a key of the Secret in the object's spec.writeConnectionSecretToRef.
	FromConnectionSecretKey *string `json:"fromConnectionSecretKey,omitempty"`
	// FromFieldPath is a field of the object.
	FromFieldPath *string `json:"fromFieldPath,omitempty"`
	// Value is fixed text.
	Value *string `json:"value,omitempty"`
}

// ReadinessCheckType says how a readiness check judges an object.
type ReadinessCheckType string

// Types of readiness check.
const (
	ReadinessCheckTypeNonEmpty       ReadinessCheckType = "NonEmpty"
	ReadinessCheckTypeMatchString    ReadinessCheckType = "MatchString"
	ReadinessCheckTypeMatchInteger   ReadinessCheckType = "MatchInteger"
	ReadinessCheckTypeMatchTrue      ReadinessCheckType = "MatchTrue"
	ReadinessCheckTypeMatchFalse     ReadinessCheckType = "MatchFalse"
	ReadinessCheckTypeMatchCondition ReadinessCheckType = "MatchCondition"
	ReadinessCheckTypeNone           ReadinessCheckType = "None"
)

// ReadinessCheck is one thing that must hold of an object before it counts as ready.
type ReadinessCheck struct {
	// +kubebuilder:validation:Enum=MatchString;MatchInteger;NonEmpty;MatchTrue;MatchFalse;MatchCondition;None
	Type ReadinessCheckType `json:"type"`
	// FieldPath is the field to judge, for every type but MatchCondition and None.
	FieldPath string `json:"fieldPath,omitempty"`
	// MatchString is the value that type MatchString waits for.
	MatchString string `json:"matchString,omitempty"`
	// MatchInteger is the value that type MatchInteger waits for.
	MatchInteger   int64           `json:"matchInteger,omitempty"`
	MatchCondition *MatchCondition `json:"matchCondition,omitempty"`
}

// MatchCondition is a condition to wait for. The defaults are Ready and True.
type MatchCondition struct {
	// Type names the condition.
	Type string `json:"type,omitempty"`
	// Status is what it must have.
	Status string `json:"status,omitempty"`
}
