package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

const (
	// BuildTemplateLabel (on the Sandboxes, snapshots and SandboxTemplates of builds) holds the
	// name of the template that they belong to.
	BuildTemplateLabel = "paddock.dev/e2b-template"
	// BuildLabel holds the name of the TemplateBuild that made an object.
	BuildLabel = "paddock.dev/e2b-build"
	// BuildTagLabel (on a SandboxTemplate) holds the tag that it stands for.
	BuildTagLabel = "paddock.dev/e2b-tag"
	// TaggedAtAnnotation (on a SandboxTemplate) is when its tag was last assigned, in RFC 3339.
	TaggedAtAnnotation = "paddock.dev/e2b-tagged-at"

	// BuildPrefix and a TemplateBuild's name make the name of its Sandbox and its SandboxSnapshot.
	BuildPrefix = "e2b-build-"
)

// BuildPhase is how far a build has come.
//
// +kubebuilder:validation:Enum=Pending;Running;Succeeded;Failed
type BuildPhase string

const (
	// BuildPending builds wait for their recipe.
	BuildPending BuildPhase = "Pending"
	// BuildRunning builds are running their steps.
	BuildRunning BuildPhase = "Running"
	// BuildSucceeded builds have assigned their tags.
	BuildSucceeded BuildPhase = "Succeeded"
	// BuildFailed builds are never retried.
	BuildFailed BuildPhase = "Failed"
)

const (
	// BuildConditionSucceeded is absent until the build ends. If it is False, its message says why.
	BuildConditionSucceeded = "Succeeded"
	// BuildConditionReleased is True once nothing starts from the build's snapshot, which is then
	// deleted. The TemplateBuild is deleted an hour later.
	BuildConditionReleased = "Released"
)

// TemplateBuild runs steps in a sandbox, snapshots it, and makes a SandboxTemplate for each of its
// tags that starts from the snapshot. It owns the snapshot.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:selectablefield:JSONPath=".spec.template"
// +kubebuilder:selectablefield:JSONPath=".status.phase"
// +kubebuilder:printcolumn:name="Template",type=string,JSONPath=".spec.template"
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=".status.phase"
// +kubebuilder:printcolumn:name="Step",type=string,JSONPath=".status.step"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z0-9-]{1,53}$')",message="the name must be a DNS label of up to 53 characters"
type TemplateBuild struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says what to build.
	Spec TemplateBuildSpec `json:"spec"`

	// status reports the build.
	// +optional
	Status TemplateBuildStatus `json:"status,omitzero"`
}

// Finished reports whether the build has succeeded or failed.
func (b *TemplateBuild) Finished() bool {
	return b.Status.Phase == BuildSucceeded || b.Status.Phase == BuildFailed
}

// TemplateBuildSpec says what to build. template cannot change, and nothing can once recipe is set.
//
// +kubebuilder:validation:XValidation:rule="has(oldSelf.recipe) ? self == oldSelf : self.template == oldSelf.template",message="spec is immutable"
type TemplateBuildSpec struct {
	// template is the name of the template.
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([a-z0-9_-]{0,61}[a-z0-9])?$`
	// +kubebuilder:validation:MaxLength=63
	Template string `json:"template"`

	// tags are assigned to the build when it succeeds.
	// +kubebuilder:default={default}
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:Pattern=`^[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?$`
	// +listType=atomic
	// +optional
	Tags []string `json:"tags,omitempty"`

	// cpuCount limits the CPUs of the template's sandboxes.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1024
	// +optional
	CPUCount int64 `json:"cpuCount,omitempty"`

	// memoryMB limits their memory, in MiB, which is also reserved.
	// +kubebuilder:validation:Minimum=128
	// +kubebuilder:validation:Maximum=4194304
	// +optional
	MemoryMB int64 `json:"memoryMB,omitempty"`

	// recipe says how to build. The build starts when it is set, and fails if that takes an hour.
	// +optional
	Recipe *BuildRecipe `json:"recipe,omitempty"`
}

// BuildRecipe says how to build a template.
//
// +kubebuilder:validation:ExactlyOneOf=fromImage;fromTemplate
type BuildRecipe struct {
	// fromImage is the image to start from.
	// +kubebuilder:validation:MinLength=1
	// +optional
	FromImage string `json:"fromImage,omitempty"`

	// imagePullSecret names the Secret with the credentials for fromImage.
	// +optional
	ImagePullSecret string `json:"imagePullSecret,omitempty"`

	// alwaysPull pulls fromImage even if the node has it.
	// +optional
	AlwaysPull bool `json:"alwaysPull,omitempty"`

	// fromTemplate is the built template to start from, as NAME, NAME:TAG or NAME:BUILD.
	// +kubebuilder:validation:MinLength=1
	// +optional
	FromTemplate string `json:"fromTemplate,omitempty"`

	// steps run in order.
	// +kubebuilder:validation:MaxItems=500
	// +listType=atomic
	// +optional
	Steps []BuildStep `json:"steps,omitempty"`

	BuildCommands `json:",inline"`
}

// BuildCommands start a template's server before the snapshot is taken.
type BuildCommands struct {
	// startCommand runs after the steps, and keeps running in every sandbox of the template.
	// +optional
	StartCommand string `json:"startCommand,omitempty"`

	// readyCommand is repeated until it succeeds.
	// +optional
	ReadyCommand string `json:"readyCommand,omitempty"`
}

// BuildStep is one step of a build. Variables are expanded in every kind of step but run.
//
// +kubebuilder:validation:XValidation:rule="[has(self.run), has(self.copy), has(self.env), has(self.workdir), has(self.user)].exists_one(set, set)",message="a step must have exactly one of run, copy, env, workdir and user"
type BuildStep struct {
	// run runs a command.
	// +optional
	Run *RunStep `json:"run,omitempty"`

	// copy unpacks an uploaded archive.
	// +optional
	Copy *CopyStep `json:"copy,omitempty"`

	// env sets variables.
	// +kubebuilder:validation:MinItems=1
	// +listType=atomic
	// +optional
	Env []BuildVariable `json:"env,omitempty"`

	// workdir sets the working directory, and makes it if it is missing.
	// +kubebuilder:validation:MinLength=1
	// +optional
	Workdir string `json:"workdir,omitempty"`

	// user sets the user, and makes it if it is missing.
	// +kubebuilder:validation:MinLength=1
	// +optional
	User string `json:"user,omitempty"`
}

// RunStep runs a command in a login shell.
type RunStep struct {
	// command is a bash script.
	Command string `json:"command"`

	// user runs it, in place of the current user.
	// +optional
	User string `json:"user,omitempty"`
}

// CopyStep unpacks an archive that was uploaded through the E2B API.
type CopyStep struct {
	// archive is the hash that the archive was uploaded under.
	// +kubebuilder:validation:Pattern=`^[0-9a-fA-F]{64}$`
	Archive string `json:"archive"`

	// source is the path or glob that the archive was made from.
	Source string `json:"source"`

	// destination is where its files go.
	Destination string `json:"destination"`

	// owner owns them, in place of the current user.
	// +optional
	Owner string `json:"owner,omitempty"`

	// mode is their mode, in octal.
	// +kubebuilder:validation:Pattern=`^0*[0-7]{1,4}$`
	// +optional
	Mode string `json:"mode,omitempty"`
}

// BuildVariable is an environment variable.
type BuildVariable struct {
	// name is its name.
	Name string `json:"name"`

	// value is its value, which role view can read.
	// +optional
	Value string `json:"value,omitempty"`

	// secretKey takes the value from this key of the build's own Secret, e2b-build-NAME-env, which
	// is deleted when the build starts. The E2B API passes every value in this way.
	// +optional
	SecretKey string `json:"secretKey,omitempty"`
}

// TemplateBuildStatus reports a build.
type TemplateBuildStatus struct {
	// phase is how far the build has come.
	// +optional
	Phase BuildPhase `json:"phase,omitempty"`

	// step is the step that is running or that failed: "base", a step's number from 1, or "finalize".
	// +optional
	Step string `json:"step,omitempty"`

	// conditions holds Succeeded once the build has ended, and later Released.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// commands are the recipe's own or those that it inherited. A build from this one inherits them.
	// +optional
	Commands BuildCommands `json:"commands,omitzero"`

	// log holds the build's own lines, and the first 400 KiB of its commands' output.
	// +listType=atomic
	// +optional
	Log []BuildLogEntry `json:"log,omitempty"`
}

// BuildLogEntry is one line of a build's log.
type BuildLogEntry struct {
	// timestamp is when the line was written.
	Timestamp metav1.MicroTime `json:"timestamp"`

	// level is info, warn or error.
	Level string `json:"level"`

	// message is the line.
	Message string `json:"message"`
}

// TemplateBuildList is a list of TemplateBuilds.
//
// +kubebuilder:object:root=true
type TemplateBuildList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []TemplateBuild `json:"items"`
}
