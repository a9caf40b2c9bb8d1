package migrate

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/testenv"
)

func storedBuild(namespace, id, state string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		Namespace: namespace, Name: "e2b-build-" + id,
		Labels:      map[string]string{"paddock.dev/e2b-build": id, "paddock.dev/e2b-template": "web"},
		Annotations: map[string]string{"paddock.dev/e2b-build-state": `{"updated":"2026-01-02T03:04:05Z","tags":["v1"],` + state + `}`},
	}
}

func TestBuildOf(t *testing.T) {
	type status = paddockv1.TemplateBuildStatus
	condition := func(kind string, value metav1.ConditionStatus, message string) metav1.Condition {
		return metav1.Condition{Type: kind, Status: value, Reason: "Migrated", Message: message, LastTransitionTime: metav1.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)}
	}
	for state, want := range map[string]status{
		`"phase":"waiting"`:             {},
		`"phase":"building"`:            {Phase: "Running"},
		`"phase":"ready","tidied":true`: {Phase: "Succeeded", Conditions: []metav1.Condition{condition("Succeeded", "True", "")}},
		`"phase":"error","reason":{"message":"broken","step":"2"},"freed":true`: {
			Phase: "Failed", Step: "2", Conditions: []metav1.Condition{condition("Succeeded", "False", "broken"), condition("Released", "True", "")},
		},
	} {
		if diff := cmp.Diff(want, buildOf(storedBuild("n", "1", state), nil).Status); diff != "" {
			t.Errorf("%s: (-want +got):\n%s", state, diff)
		}
	}
	if b := buildOf(storedBuild("n", "1", "not JSON"), nil); b != nil {
		t.Errorf("a ConfigMap with no state became %+v", b)
	}
}

func TestABuiltTemplateKeepsAllThatItsConfigMapHeld(t *testing.T) {
	env, ctx := testenv.New(t), t.Context()
	stored := storedBuild(env.Namespace, "child", `"phase":"ready","memoryMB":512,"tidied":true`)
	stored.Data = map[string]string{"log": `{"level":"info","message":"FROM parent","timestamp":"2026-01-02T03:04:05.123456789Z"}` + "\n"}
	testenv.Must(t, env.Client.Create(ctx, stored))
	part := metav1.ObjectMeta{
		Namespace: env.Namespace, Name: stored.Name, Labels: stored.Labels,
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: stored.Name, UID: stored.UID}},
	}
	tag := &extv1.SandboxTemplate{Namespace: env.Namespace, Name: "web", Labels: stored.Labels, Annotations: map[string]string{
		"paddock.dev/e2b-commands": `{"startCmd":"serve","readyCmd":"probe"}`, "paddock.dev/e2b-session": `{"user":"app"}`, "paddock.dev/e2b-tagged-at": "then",
	}}
	tag.Spec.PodTemplate.Spec = corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "i"}}, ImagePullSecrets: []corev1.LocalObjectReference{{Name: "e2b-build-parent"}}}
	snap := &paddockv1.SandboxSnapshot{ObjectMeta: *part.DeepCopy(), Spec: paddockv1.SandboxSnapshotSpec{SandboxName: stored.Name, Source: &paddockv1.SnapshotSource{
		SandboxUID: "s", NodeName: "n", Origin: &paddockv1.SnapshotOrigin{Blueprint: tag.Spec.SandboxBlueprint},
	}}}
	parentsSecret := &corev1.Secret{ObjectMeta: *part.DeepCopy(), Type: corev1.SecretTypeDockerConfigJson, StringData: map[string]string{corev1.DockerConfigJsonKey: "{}"}}
	parentsSecret.Name, parentsSecret.Labels = "e2b-build-parent", map[string]string{"paddock.dev/e2b-build": "parent"}
	invalid := storedBuild(env.Namespace, "invalid", `"phase":"ready","cpuCount":-1`)
	invalidsTag := tag.DeepCopy()
	invalidsTag.Name, invalidsTag.Labels = "other", invalid.Labels
	for _, obj := range []client.Object{tag, snap, parentsSecret, invalid, invalidsTag} {
		testenv.Must(t, env.Client.Create(ctx, obj))
	}

	server, err := kube.NewClient(env.ServerConfig(t))
	testenv.Must(t, err)
	for range 2 {
		testenv.Must(t, migrateBuilds(ctx, server))
	}

	var b paddockv1.TemplateBuild
	testenv.Must(t, env.Client.Get(ctx, env.Key("child"), &b))
	diff := cmp.Diff(paddockv1.TemplateBuildSpec{Template: "web", Tags: []string{"v1"}, MemoryMB: 512}, b.Spec) +
		cmp.Diff(paddockv1.BuildCommands{StartCommand: "serve", ReadyCommand: "probe"}, b.Status.Commands) +
		cmp.Diff([]paddockv1.BuildLogEntry{{Timestamp: metav1.DateMicro(2026, 1, 2, 3, 4, 5, 123456000, time.UTC), Level: "info", Message: "FROM parent"}}, b.Status.Log)
	if diff != "" || b.Status.Phase != paddockv1.BuildSucceeded {
		t.Errorf("the build is %s: (-want +got):\n%s", b.Status.Phase, diff)
	}
	for _, obj := range []client.Object{snap, parentsSecret} {
		testenv.Must(t, env.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj))
		if !slices.ContainsFunc(obj.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.UID == b.UID }) {
			t.Errorf("%s would go with the ConfigMap: its owners are %v", kube.Describe(obj), obj.GetOwnerReferences())
		}
	}
	var migrated extv1.SandboxTemplate
	testenv.Must(t, env.Client.Get(ctx, env.Key("web"), &migrated))
	if diff := cmp.Diff(map[string]string{"paddock.dev/e2b-tagged-at": "then"}, migrated.Annotations); diff != "" {
		t.Errorf("the tag's annotations (-want +got):\n%s", diff)
	}
	if err := env.Client.Get(ctx, client.ObjectKeyFromObject(stored), stored); !apierrors.IsNotFound(err) {
		t.Errorf("the ConfigMap is left: %v", err)
	}
	testenv.Must(t, env.Client.Get(ctx, client.ObjectKeyFromObject(invalid), invalid))
	var waiting extv1.SandboxTemplate
	testenv.Must(t, env.Client.Get(ctx, env.Key("other"), &waiting))
	if waiting.Annotations[commandsAnnotation] == "" {
		t.Error("a build that could not be migrated has lost its commands")
	}
}
