package v1alpha1

// Annotations that the E2B API writes on a Sandbox as it creates it, for what E2B knows of a sandbox
// and Kubernetes does not. A fork has those of E2BAnnotations from its source.
const (
	// E2BTemplateAnnotation is the template or snapshot as the caller named it.
	E2BTemplateAnnotation = "paddock.dev/e2b-template"
	// E2BMetadataAnnotation holds the caller's metadata, as a JSON object.
	E2BMetadataAnnotation = "paddock.dev/e2b-metadata"
	// E2BPublicAnnotation, when "true", opens the ports of a Sandbox whose namespace has PublicPortsLabel.
	E2BPublicAnnotation = "paddock.dev/e2b-public"
	// E2BHostAnnotation replaces the Host header of requests to its ports. ${PORT} stands for the port.
	E2BHostAnnotation = "paddock.dev/e2b-host"
	// E2BDiskOnlyAnnotation, when "true", ends the processes that a pause at expiry has saved. On a
	// SandboxSnapshot, it ends those of every Pod that starts from it.
	E2BDiskOnlyAnnotation = "paddock.dev/e2b-disk-only"
	// E2BStartedAnnotation is when the caller asked for the Sandbox or SandboxSnapshot, in RFC 3339.
	// A pool's member is created long before that, and creationTimestamp has only whole seconds.
	// The agent of a Sandbox that has it also has a session, named by the Sandbox's UID.
	E2BStartedAnnotation = "paddock.dev/e2b-started"
	// E2BRequestAnnotation is a digest of the request that an Idempotency-Key was first used for.
	E2BRequestAnnotation = "paddock.dev/e2b-request"
)

// E2BAnnotations are those that describe an E2B sandbox, and so also its forks.
var E2BAnnotations = []string{E2BTemplateAnnotation, E2BMetadataAnnotation, E2BPublicAnnotation, E2BHostAnnotation, E2BDiskOnlyAnnotation}

const (
	// E2BNameAnnotation (on a SandboxSnapshot) is its NAME:TAG. If several share one, it stands for the newest.
	E2BNameAnnotation = "paddock.dev/e2b-name"
	// E2BSandboxIDVariable holds the name of an E2B sandbox, in its commands.
	E2BSandboxIDVariable = "E2B_SANDBOX_ID"
	// VolumeHelperLabel marks a Sandbox that serves the content of an E2B volume.
	VolumeHelperLabel = "paddock.dev/e2b-clerk"
)
