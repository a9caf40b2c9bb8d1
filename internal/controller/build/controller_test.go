package build

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// storeBuild stores a build in some phase, and all that it has just before its end.
func storeBuild(t *testing.T, env *testenv.Env, name string, phase paddockv1.BuildPhase) (*paddockv1.TemplateBuild, []client.Object) {
	t.Helper()
	b := &paddockv1.TemplateBuild{ObjectMeta: env.Meta(name), Spec: paddockv1.TemplateBuildSpec{Template: name}}
	testenv.Must(t, env.Client.Create(t.Context(), b))
	b.Status.Phase = phase
	testenv.Must(t, env.Client.Status().Update(t.Context(), b))
	var spec agentsv1.SandboxSpec
	spec.PodTemplate.Spec = paddock.ImagePod("", nil)
	parts := []client.Object{
		&paddockv1.SandboxSnapshot{ObjectMeta: PartMeta(b), Spec: paddockv1.SandboxSnapshotSpec{SandboxName: PartMeta(b).Name}},
		&corev1.Secret{ObjectMeta: PartMeta(b), Type: corev1.SecretTypeDockerConfigJson, StringData: map[string]string{corev1.DockerConfigJsonKey: "{}"}},
		&agentsv1.Sandbox{ObjectMeta: PartMeta(b), Spec: spec},
		&agentsv1.Sandbox{ObjectMeta: env.Meta(UploadsName(name)), Spec: *spec.DeepCopy()},
	}
	for _, part := range parts {
		testenv.Must(t, env.Client.Create(t.Context(), part))
	}
	return b, parts
}

func TestController(t *testing.T) {
	env, ctx := testenv.New(t), t.Context()
	expect := func(exist bool, objects ...client.Object) {
		t.Helper()
		for _, obj := range objects {
			testenv.Eventually(t, func() error {
				if err := env.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj); exist && err != nil || !exist && !apierrors.IsNotFound(err) {
					return fmt.Errorf("%s: got %v, want it to exist: %t", kube.Describe(obj), err, exist) //nolint:errorlint // It may be nil.
				}
				return nil
			})
		}
	}
	expectFailure := func(b *paddockv1.TemplateBuild, text string) {
		t.Helper()
		testenv.Eventually(t, func() error {
			testenv.Must(t, env.Client.Get(ctx, client.ObjectKeyFromObject(b), b))
			if c := meta.FindStatusCondition(b.Status.Conditions, paddockv1.BuildConditionSucceeded); b.Status.Phase != paddockv1.BuildFailed || !strings.Contains(c.Message, text) {
				return fmt.Errorf("build %q has status %+v", b.Name, b.Status)
			}
			return nil
		})
	}
	interrupted, interruptedParts := storeBuild(t, env, "interrupted", paddockv1.BuildRunning)
	_, builtParts := storeBuild(t, env, "built", paddockv1.BuildSucceeded)
	next := &paddockv1.TemplateBuild{ObjectMeta: env.Meta("next"), Spec: paddockv1.TemplateBuildSpec{Template: "built"}}
	tag := &extv1.SandboxTemplate{ObjectMeta: env.Meta("built")}
	tag.Spec.PodTemplate.Spec = paddock.ImagePod("", nil)
	tag.Spec.PodTemplate.ObjectMeta.Annotations = map[string]string{paddockv1.SnapshotAnnotation: builtParts[0].GetName()}
	testenv.Must(t, env.Client.Create(ctx, next))
	testenv.Must(t, env.Client.Create(ctx, tag))
	live, err := kube.NewClient(env.ServerConfig(t))
	testenv.Must(t, err)
	env.RunControllers(t, func(mgr manager.Manager) error { return Setup(mgr, live, paddock.New(live), nil) })

	expectFailure(interrupted, errServerStopped.Error())
	expect(false, interruptedParts...)

	// The tag keeps the snapshot, and the next build the uploads.
	expect(false, builtParts[2])
	expect(true, builtParts[0], builtParts[3])
	testenv.Must(t, env.Client.Delete(ctx, tag))
	expect(false, builtParts[0])
	expect(true, builtParts[1], builtParts[3])

	// A build cannot read the variables that an earlier one of its name has left.
	left := &corev1.Secret{ObjectMeta: PartMeta(next), Type: EnvSecretType}
	left.Name, left.OwnerReferences[0].UID = left.Name+EnvSecretSuffix, "earlier"
	testenv.Must(t, env.Client.Create(ctx, left))
	patch := client.MergeFrom(next.DeepCopy())
	next.Spec.Recipe = &paddockv1.BuildRecipe{FromImage: "a", Steps: []paddockv1.BuildStep{{Env: []paddockv1.BuildVariable{{Name: "A", SecretKey: "0"}}}}}
	testenv.Must(t, env.Client.Patch(ctx, next, patch))
	expectFailure(next, "does not own")
	expect(false, builtParts[3])
}
