package v1beta1

// PatchSet is a list of patches that templates include by name. It cannot include another.
type PatchSet struct {
	// Name is what a patch of type PatchSet refers to.
	Name    string  `json:"name"`
	Patches []Patch `json:"patches"`
}

// PatchType says what a patch reads and what it writes.
type PatchType string

// Types of patch.
const (
	PatchTypeFromCompositeFieldPath   PatchType = "FromCompositeFieldPath"
	PatchTypePatchSet                 PatchType = "PatchSet"
	PatchTypeToCompositeFieldPath     PatchType = "ToCompositeFieldPath"
	PatchTypeCombineFromComposite     PatchType = "CombineFromComposite"
	PatchTypeCombineToComposite       PatchType = "CombineToComposite"
	PatchTypeFromEnvironmentFieldPath PatchType = "FromEnvironmentFieldPath"
	PatchTypeToEnvironmentFieldPath   PatchType = "ToEnvironmentFieldPath"
	PatchTypeCombineFromEnvironment   PatchType = "CombineFromEnvironment"
	PatchTypeCombineToEnvironment     PatchType = "CombineToEnvironment"
)

// Patch copies a value from one object to another.
type Patch struct {
	// +kubebuilder:validation:Enum=FromCompositeFieldPath;PatchSet;ToCompositeFieldPath;CombineFromComposite;CombineToComposite;FromEnvironmentFieldPath;ToEnvironmentFieldPath;CombineFromEnvironment;CombineToEnvironment
	// +kubebuilder:default=FromCompositeFieldPath
	Type PatchType `json:"type,omitempty"`
	// FromFieldPath is the field to read, for a type that does not combine.
	FromFieldPath *string  `json:"fromFieldPath,omitempty"`
	Combine       *Combine `json:"combine,omitempty"`
	// ToFieldPath defaults to FromFieldPath.
	ToFieldPath *string `json:"toFieldPath,omitempty"`
	// PatchSetName names the set that type PatchSet includes.
	PatchSetName *string `json:"patchSetName,omitempty"`
	// Transforms change the value on its way, in order.
	Transforms []Transform  `json:"transforms,omitempty"`
	Policy     *PatchPolicy `json:"policy,omitempty"`
}

// Combine makes one string of several values.
type Combine struct {
	// +kubebuilder:validation:MinItems=1
	Variables []CombineVariable `json:"variables"`
	// Strategy names the field that says how to combine them.
	// +kubebuilder:validation:Enum=string
	Strategy string        `json:"strategy"`
	String   StringCombine `json:"string"`
}

// CombineVariable is one value of a Combine.
type CombineVariable struct {
	// FromFieldPath is a field of the patch's source.
	FromFieldPath string `json:"fromFieldPath"`
}

// StringCombine holds the Go format string of a Combine.
type StringCombine struct {
	// Format takes the variables in order.
	Format string `json:"fmt"`
}

// FromFieldPathPolicy says whether a source has to exist.
type FromFieldPathPolicy string

// Policies for an absent source.
const (
	FromFieldPathPolicyOptional FromFieldPathPolicy = "Optional"
	FromFieldPathPolicyRequired FromFieldPathPolicy = "Required"
)

// PatchPolicy says what to do about an absent source, and about a target that has a value.
type PatchPolicy struct {
	// +kubebuilder:validation:Enum=Optional;Required
	FromFieldPath *FromFieldPathPolicy `json:"fromFieldPath,omitempty"`
	// ToFieldPath replaces the target, or merges into it. The target's own values win a merge, unless it is forced.
	// +kubebuilder:validation:Enum=Replace;MergeObjects;MergeObjectsAppendArrays;ForceMergeObjects;ForceMergeObjectsAppendArrays;MergeObject;AppendArray
	ToFieldPath  string        `json:"toFieldPath,omitempty"`
	MergeOptions *MergeOptions `json:"mergeOptions,omitempty"`
}

// MergeOptions makes a patch merge its value into the target.
type MergeOptions struct {
	// KeepMapValues lets the target's non-empty values win.
	KeepMapValues bool `json:"keepMapValues,omitempty"`
	// AppendSlice adds the items that an array lacks, instead of replacing it.
	AppendSlice bool `json:"appendSlice,omitempty"`
}
