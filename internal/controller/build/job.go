package build

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	agentclient "paddock.dev/paddock/internal/agent/client"
	"paddock.dev/paddock/internal/agent/gen/agentv1"
	"paddock.dev/paddock/internal/confinement"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/template/tag"
)

// job runs one recipe. It never writes the TemplateBuild: the reconciler copies its progress there.
type job struct {
	clients
	build *paddockv1.TemplateBuild
	stop  context.CancelCauseFunc
	log   *buildLog

	// Only the job's goroutine uses these.
	sandbox  *agentsv1.Sandbox
	agent    *agentclient.Client
	secrets  map[string][]byte
	commands paddockv1.BuildCommands
	// session is what the steps have set. The rest comes from the parent template's snapshot.
	session agentv1.SetSessionRequest

	mu    sync.Mutex
	state progress
}

func (j *job) progress() *progress {
	j.mu.Lock()
	state := j.state
	j.mu.Unlock()
	state.log = j.log.entries() // After the rest, so that a job that is done has its whole log.
	return &state
}

func (j *job) enter(step string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.state.step, j.state.commands = step, j.commands
}

func (j *job) run(ctx context.Context) {
	// Not a deadline, at which the agent would also kill the start command.
	defer time.AfterFunc(buildTimeout, func() { j.stop(fmt.Errorf("the build took more than %v", buildTimeout)) }).Stop()
	err := j.runRecipe(ctx, j.build.Spec.Recipe)
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
		j.log.printf("error", "%s", summarize(err))
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.state.done, j.state.err = true, err
}

func (j *job) runRecipe(ctx context.Context, recipe *paddockv1.BuildRecipe) error {
	j.enter("base")
	j.log.printf("info", "FROM %.200s", cmp.Or(recipe.FromImage, recipe.FromTemplate))
	if err := j.takeSecrets(ctx, recipe.Steps); err != nil {
		return err
	}
	if err := j.createSandbox(ctx, recipe); err != nil {
		return err
	}
	if err := j.stopServer(ctx); err != nil {
		return fmt.Errorf("stopping the inherited start command: %w", err)
	}
	if err := j.prepareImage(ctx); err != nil {
		return err
	}
	for i, step := range recipe.Steps {
		j.enter(strconv.Itoa(i + 1))
		title := fmt.Sprintf("[%d/%d] %.200s", i+1, len(recipe.Steps), describe(step))
		j.log.printf("info", "%s", title)
		if err := j.runStep(ctx, step); err != nil {
			return fmt.Errorf("%s failed: %w", title, err)
		}
	}
	j.enter("finalize")
	if err := j.startServer(ctx); err != nil {
		return err
	}
	return j.publish(ctx)
}

// takeSecrets reads the Secret with the values of the build's variables, and deletes it.
func (j *job) takeSecrets(ctx context.Context, steps []paddockv1.BuildStep) error {
	if !slices.ContainsFunc(steps, func(s paddockv1.BuildStep) bool {
		return slices.ContainsFunc(s.Env, func(v paddockv1.BuildVariable) bool { return v.SecretKey != "" })
	}) {
		return nil
	}
	// The right to get a Secret would cover all of them, whereas admission limits a patch to those of builds.
	secret := &corev1.Secret{Namespace: j.build.Namespace, Name: PartMeta(j.build).Name + EnvSecretSuffix}
	if err := j.live.Patch(ctx, secret, client.RawPatch(types.MergePatchType, []byte("{}"))); err != nil {
		return fmt.Errorf("reading the build's variables: %w", err)
	}
	// Or else a new build under an old one's name could print its values.
	if !slices.ContainsFunc(secret.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == j.build.UID }) {
		return fmt.Errorf("the build does not own Secret %q", secret.Name)
	}
	j.secrets = secret.Data
	return client.IgnoreNotFound(j.live.Delete(ctx, secret))
}

// createSandbox starts the sandbox that the steps run in.
func (j *job) createSandbox(ctx context.Context, recipe *paddockv1.BuildRecipe) (err error) {
	opts := paddock.CreateOptions{Image: recipe.FromImage, TTL: buildTimeout + time.Minute, Progress: func(message string) { j.log.output([]byte(message)) }}
	if recipe.FromTemplate == "" {
		j.session.User = defaultUser
	} else if opts.Template, err = j.inherit(ctx, recipe.FromTemplate); err != nil {
		return err
	}
	if recipe.StartCommand != "" {
		j.commands = recipe.BuildCommands
	}
	j.commands.ReadyCommand = cmp.Or(recipe.ReadyCommand, j.commands.ReadyCommand)

	part := PartMeta(j.build)
	j.sandbox, err = j.sandboxes.Create(ctx, client.ObjectKey{Namespace: part.Namespace, Name: part.Name}, opts, func(sb *agentsv1.Sandbox) error {
		sb.Labels, sb.OwnerReferences = labels.Merge(sb.Labels, part.Labels), part.OwnerReferences
		pod := &sb.Spec.PodTemplate.Spec
		if len(pod.Containers) == 0 {
			return fmt.Errorf("SandboxTemplate %q has no container", opts.Template)
		}
		setSize(&pod.Containers[0].Resources, j.build.Spec)
		if recipe.FromImage != "" {
			configureImage(pod, recipe)
		}
		return nil
	})
	if err == nil {
		j.agent = j.agentOf(j.sandbox)
	}
	return err
}

func configureImage(pod *corev1.PodSpec, recipe *paddockv1.BuildRecipe) {
	// Whatever user the image names, the agent must be able to act as any.
	pod.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(0)), RunAsGroup: new(int64(0))}
	if recipe.AlwaysPull && recipe.FromImage != paddockv1.BaseImage {
		pod.Containers[0].ImagePullPolicy = corev1.PullAlways
	}
	if recipe.ImagePullSecret != "" {
		pod.ImagePullSecrets = []corev1.LocalObjectReference{{Name: recipe.ImagePullSecret}}
	}
}

// setSize sets limits. A sandbox reserves its memory, but not CPUs that mostly idle.
func setSize(r *corev1.ResourceRequirements, spec paddockv1.TemplateBuildSpec) {
	limits, requests := corev1.ResourceList{}, corev1.ResourceList{}
	maps.Copy(limits, r.Limits)
	if spec.CPUCount > 0 {
		limits[corev1.ResourceCPU] = *resource.NewQuantity(spec.CPUCount, resource.DecimalSI)
	}
	if spec.MemoryMB > 0 {
		limits[corev1.ResourceMemory] = *resource.NewQuantity(spec.MemoryMB<<20, resource.BinarySI)
	}
	if !limits.Cpu().IsZero() {
		requests[corev1.ResourceCPU] = resource.MustParse("10m")
	}
	r.Limits, r.Requests = limits, requests
}

// inherit takes over the commands and the registry credentials of a built template, and returns the
// name of its SandboxTemplate. The steps run in a sandbox of that, and so under its policies.
func (j *job) inherit(ctx context.Context, templateID string) (string, error) {
	parent, err := tag.ResolveBuilt(ctx, j.live, j.build.Namespace, templateID)
	if err != nil {
		return "", err
	}
	built := &paddockv1.TemplateBuild{Namespace: parent.Namespace, Name: parent.Labels[paddockv1.BuildLabel]}
	if err = j.live.Get(ctx, client.ObjectKeyFromObject(built), built); err == nil {
		// A build assigns its tags just before its status is final.
		built, err = kube.Wait(ctx, j.live, built, func(b *paddockv1.TemplateBuild) (bool, error) { return b.Finished(), nil })
	}
	if err != nil {
		return "", fmt.Errorf("reading the build of SandboxTemplate %q: %w", parent.Name, err)
	}
	j.commands = built.Status.Commands
	for _, secret := range PullSecrets(parent.Namespace, parent.Spec.PodTemplate.Spec) {
		if err := Adopt(ctx, j.live, j.build, secret); err != nil {
			return "", err
		}
	}
	return parent.Name, nil
}

// publish snapshots the sandbox, and points the build's tags at the snapshot.
func (j *job) publish(ctx context.Context) error {
	j.log.printf("info", "Taking the snapshot")
	part := PartMeta(j.build)
	snap, err := j.sandboxes.Snapshot(ctx, client.ObjectKeyFromObject(j.sandbox), paddock.SnapshotOptions{Name: part.Name, Labels: part.Labels, Owners: part.OwnerReferences})
	if err != nil {
		return err
	}
	built := &extv1.SandboxTemplate{ObjectMeta: part}
	// Each sandbox's network rules are given when it is created.
	built.Spec.NetworkPolicyManagement = extv1.NetworkPolicyManagementUnmanaged
	built.Spec.PodTemplate.Spec = j.sandbox.Spec.PodTemplate.Spec
	built.Spec.PodTemplate.ObjectMeta.Annotations = map[string]string{paddockv1.SnapshotAnnotation: snap.Name}
	if err := tag.Assign(ctx, j.client, j.live, built, confinement.SourceOf(snap), j.build.Spec.Tags); err != nil {
		return err
	}
	j.log.printf("info", "Built %s, with tags %s", j.build.Spec.Template, strings.Join(j.build.Spec.Tags, ", "))
	return nil
}
