package v1beta1

import (
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// EnvironmentConfig is data that compositions can patch from.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=crossplane,shortName=envcfg
// +kubebuilder:storageversion
type EnvironmentConfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Data is merged into the environment of each composite that chooses it.
	Data map[string]extv1.JSON `json:"data,omitempty"`
}

// EnvironmentConfigList is a list of EnvironmentConfigs.
//
// +kubebuilder:object:root=true
type EnvironmentConfigList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []EnvironmentConfig `json:"items"`
}

// EnvironmentConfiguration builds the environment, a scratch object that lives for one pass.
type EnvironmentConfiguration struct {
	// DefaultData is what the environment starts with.
	DefaultData map[string]extv1.JSON `json:"defaultData,omitempty"`
	// EnvironmentConfigs are merged over DefaultData, in order.
	EnvironmentConfigs []EnvironmentSource `json:"environmentConfigs,omitempty"`
	// Patches go between the composite and the environment, before any template's.
	Patches []Patch            `json:"patches,omitempty"`
	Policy  *EnvironmentPolicy `json:"policy,omitempty"`
}

// EnvironmentPolicy says whether a named EnvironmentConfig has to exist.
type EnvironmentPolicy struct {
	// +kubebuilder:validation:Enum=Required;Optional
	Resolution FromFieldPathPolicy `json:"resolution,omitempty"`
	// Resolve has no effect: EnvironmentConfigs are chosen afresh in every pass.
	// +kubebuilder:validation:Enum=Always;IfNotPresent
	Resolve string `json:"resolve,omitempty"`
}

// The values, other than the defaults, of a source's type, a selector's mode and a label's type.
const (
	EnvironmentSourceSelector   = "Selector"
	EnvironmentSelectorMultiple = "Multiple"
	EnvironmentLabelValue       = "Value"
)

// EnvironmentSource names or selects EnvironmentConfigs.
type EnvironmentSource struct {
	// Type says whether Ref, the default, or Selector applies.
	// +kubebuilder:validation:Enum=Reference;Selector
	Type     string               `json:"type,omitempty"`
	Ref      *Reference           `json:"ref,omitempty"`
	Selector *EnvironmentSelector `json:"selector,omitempty"`
	// ToFieldPath is where in the environment the data goes. The default is its root.
	ToFieldPath string `json:"toFieldPath,omitempty"`
}

// EnvironmentSelector selects EnvironmentConfigs by label.
type EnvironmentSelector struct {
	// Mode asks for exactly one match, the default, or takes several.
	// +kubebuilder:validation:Enum=Single;Multiple
	Mode        string             `json:"mode,omitempty"`
	MatchLabels []EnvironmentLabel `json:"matchLabels,omitempty"`
	// MinMatch is the fewest that mode Multiple accepts.
	// +kubebuilder:validation:Minimum=0
	MinMatch int64 `json:"minMatch,omitempty"`
	// MaxMatch is the most that mode Multiple takes, after sorting.
	// +kubebuilder:validation:Minimum=0
	MaxMatch *int64 `json:"maxMatch,omitempty"`
	// SortByFieldPath defaults to metadata.name.
	SortByFieldPath string `json:"sortByFieldPath,omitempty"`
}

// EnvironmentLabel is a label to match, with a fixed value or one from the composite.
type EnvironmentLabel struct {
	// Type says whether the value is Value or, by default, a field of the composite.
	// +kubebuilder:validation:Enum=FromCompositeFieldPath;Value
	Type string `json:"type,omitempty"`
	// Key is the label's name.
	Key string `json:"key"`
	// Value is the fixed value.
	Value string `json:"value,omitempty"`
	// ValueFromFieldPath is the field of the composite that has the value.
	ValueFromFieldPath string `json:"valueFromFieldPath,omitempty"`
	// +kubebuilder:validation:Enum=Required;Optional
	FromFieldPathPolicy FromFieldPathPolicy `json:"fromFieldPathPolicy,omitempty"`
}
