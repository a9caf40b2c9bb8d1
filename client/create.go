package client

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/template"
)

// CreateOptions describes a new sandbox. The zero value is an idle sandbox on the base image.
type CreateOptions struct {
	// Template names a SandboxTemplate to start from, such as BaseTemplate. It excludes Snapshot,
	// Command, Env and Resources.
	Template string
	// Snapshot names a SandboxSnapshot to start from. It excludes Image, Command, Env and Resources.
	Snapshot string
	// Image defaults to the template's, or else to the base image.
	Image string
	// Command runs once, and the sandbox ends with it. Without one, the sandbox idles. Its words
	// and the values of Env are taken literally.
	Command []string
	Env     []corev1.EnvVar
	// Resources reserves only its requests. Unlike in a Pod, a limit alone reserves nothing.
	Resources corev1.ResourceRequirements

	// Labels go on the Sandbox and on its Pod, where NetworkPolicies select them.
	Labels map[string]string
	// Annotations go on the Sandbox.
	Annotations map[string]string
	// TTL is how long until the sandbox is deleted, even if it is paused. Zero means never.
	TTL time.Duration
	// Lease excludes TTL.
	Lease Lease
	// CheckpointInterval is a duration or "off", as paddockv1.CheckpointIntervalAnnotation says. Forks inherit it.
	CheckpointInterval string
	// Progress may be nil.
	Progress Progress
}

// Create makes a sandbox and returns it once a command can run in it. If it fails, it deletes what
// it made. An empty name is replaced by a generated one. edits change the Sandbox before it is stored.
//
// A sandbox from a template is taken from one of the template's pools if it has no name and no
// Labels, and nothing has changed its Pod's spec. It then has the member's name, and a label that an
// edit gave its Pod may arrive just after Create returns.
func (c *Client) Create(ctx context.Context, key client.ObjectKey, opts CreateOptions, edits ...Edit) (*agentsv1.Sandbox, error) {
	if err := opts.Validate(); err != nil {
		return nil, err
	}
	sb, t, err := c.newSandbox(ctx, key.Namespace, opts)
	if err != nil {
		return nil, err
	}
	opts.apply(sb, key)
	for _, edit := range edits {
		if err := edit(sb); err != nil {
			return nil, err
		}
	}
	if t != nil && key.Name == "" && len(opts.Labels) == 0 && template.Fits(t, sb) {
		if member, err := c.take(ctx, t, sb); member != nil || err != nil {
			return member, err
		}
	}
	if sb.Name == "" {
		sb.GenerateName = "sandbox-"
	}
	return kube.CreateOrUndo(ctx, c.kube, sb, func() (*agentsv1.Sandbox, error) { return c.awaitReady(ctx, "start", sb, opts.Progress) }, c.delete)
}

// Validate returns the error that Create would for options that contradict each other.
func (opts CreateOptions) Validate() error {
	if _, err := paddockv1.ParseCheckpointInterval(opts.CheckpointInterval); err != nil && opts.CheckpointInterval != "" {
		return apierrors.NewBadRequest(err.Error())
	}
	ownContainer := len(opts.Command)+len(opts.Env)+len(opts.Resources.Limits)+len(opts.Resources.Requests) > 0
	switch {
	case min(opts.TTL, opts.Lease.Duration, opts.Lease.First) < 0:
		return apierrors.NewBadRequest("a time to live or a lease must not be negative")
	case opts.TTL > 0 && opts.Lease != Lease{}:
		return apierrors.NewBadRequest("a sandbox has either a time to live or a lease")
	case opts.Template != "" && (ownContainer || opts.Snapshot != ""):
		return apierrors.NewBadRequest("a sandbox that starts from a template takes its snapshot, command, environment and resources from it")
	case opts.Snapshot != "" && (ownContainer || opts.Image != ""):
		return apierrors.NewBadRequest("a sandbox that starts from a snapshot takes its image, command, environment and resources from it")
	}
	return nil
}

// newSandbox returns a nameless Sandbox of the image, snapshot or template that opts names, and that template.
func (c *Client) newSandbox(ctx context.Context, namespace string, opts CreateOptions) (*agentsv1.Sandbox, *extv1.SandboxTemplate, error) {
	switch {
	case opts.Snapshot != "":
		snap, err := c.awaitSnapshot(ctx, client.ObjectKey{Namespace: namespace, Name: opts.Snapshot}, func(snap *paddockv1.SandboxSnapshot) bool {
			return snap.Spec.Source != nil // The node waits for the rest of the capture.
		})
		if err != nil {
			return nil, nil, err
		}
		return snap.NewSandbox(), nil, nil
	case opts.Template == "":
		sb := &agentsv1.Sandbox{}
		sb.Spec.PodTemplate.Spec = ImagePod(opts.Image, opts.Command)
		return sb, nil, nil
	}
	t, err := c.template(ctx, client.ObjectKey{Namespace: namespace, Name: opts.Template})
	if err != nil {
		return nil, nil, err
	}
	if opts.Image != "" && template.Snapshot(t) != "" {
		return nil, nil, apierrors.NewBadRequest(fmt.Sprintf("template %q starts from a snapshot, and takes its image from that", t.Name))
	}
	return template.NewSandbox(t), t, template.EnsurePolicy(ctx, c.cached, t)
}

// apply gives sb its name, and all that opts asks for beside its source.
func (opts CreateOptions) apply(sb *agentsv1.Sandbox, key client.ObjectKey) {
	pod := &sb.Spec.PodTemplate
	sb.Namespace, sb.Name = key.Namespace, key.Name
	sb.Labels, pod.ObjectMeta.Labels = labels.Merge(sb.Labels, opts.Labels), labels.Merge(pod.ObjectMeta.Labels, opts.Labels)
	sb.Annotations = labels.Merge(opts.Annotations, sb.Annotations)
	if opts.TTL > 0 {
		sb.Spec.Lifecycle = agentsv1.DeleteAt(time.Now().Add(opts.TTL))
	}
	opts.Lease.Apply(sb)
	if opts.CheckpointInterval != "" {
		pod.ObjectMeta.Annotations = labels.Merge(pod.ObjectMeta.Annotations, labels.Set{paddockv1.CheckpointIntervalAnnotation: opts.CheckpointInterval})
	}
	if len(pod.Spec.Containers) == 0 { // Such a template is refused when its Pod is made.
		return
	}
	main := &pod.Spec.Containers[0]
	main.Image = cmp.Or(opts.Image, main.Image)
	for _, variable := range opts.Env {
		variable.Value = literal(variable.Value)
		main.Env = append(main.Env, variable)
	}
	if len(opts.Resources.Limits)+len(opts.Resources.Requests) > 0 {
		main.Resources = corev1.ResourceRequirements{Limits: opts.Resources.Limits, Requests: corev1.ResourceList{}}
		for name := range opts.Resources.Limits {
			main.Resources.Requests[name] = resource.Quantity{} // Kubernetes would default it to the limit.
		}
		maps.Copy(main.Resources.Requests, opts.Resources.Requests)
	}
}

// ImagePod returns the Pod of a sandbox from an image: the base image if it is empty, idle if there
// is no command. The command's words are taken literally.
func ImagePod(image string, command []string) corev1.PodSpec {
	restart := corev1.RestartPolicyNever
	if len(command) == 0 {
		// Most images default to a shell or an interpreter, which exits at once without a terminal.
		command, restart = []string{"sleep", "infinity"}, corev1.RestartPolicyAlways
	}
	main := corev1.Container{Name: "main", Image: cmp.Or(image, paddockv1.BaseImage), ImagePullPolicy: corev1.PullIfNotPresent}
	for _, word := range command {
		main.Command = append(main.Command, literal(word))
	}
	return corev1.PodSpec{
		RuntimeClassName:              new(paddockv1.RuntimeClassName),
		AutomountServiceAccountToken:  new(false),
		EnableServiceLinks:            new(false),
		TerminationGracePeriodSeconds: new(int64(2)),
		RestartPolicy:                 restart,
		Containers:                    []corev1.Container{main},
	}
}

// literal protects text in a Pod's command or environment, where Kubernetes would replace $(NAME)
// by a variable and $$ by $.
func literal(text string) string { return strings.ReplaceAll(text, "$", "$$") }
