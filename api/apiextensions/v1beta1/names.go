package v1beta1

// Labels.
const (
	// LabelComposite is the name of the outermost composite that an object belongs to.
	LabelComposite = "crossplane.io/composite"
	// LabelClaimName and LabelClaimNamespace name the claim that an object was made for.
	LabelClaimName      = "crossplane.io/claim-name"
	LabelClaimNamespace = "crossplane.io/claim-namespace"
	// LabelCompositionName and LabelCompositionHash say what a revision is a copy of.
	LabelCompositionName = "crossplane.io/composition-name"
	LabelCompositionHash = "crossplane.io/composition-hash"
)

// Annotations.
const (
	// AnnotationResourceName is the name of the template that an object came from.
	AnnotationResourceName = "crossplane.io/composition-resource-name"
	// AnnotationExternalName is shared by a claim and its composite, whose value wins.
	AnnotationExternalName = "crossplane.io/external-name"
	// AnnotationPaused, if "true", stops all work on a claim or a composite, even its deletion.
	AnnotationPaused = "crossplane.io/paused"
)

// Finalizers.
const (
	FinalizerClaim     = "finalizer." + Group
	FinalizerComposite = "composite." + Group
	FinalizerDefined   = "defined." + Group
	FinalizerOffered   = "offered." + Group
)

// SecretTypeConnection is the type of a Secret that holds connection details.
const SecretTypeConnection = "connection.crossplane.io/v1alpha1"
