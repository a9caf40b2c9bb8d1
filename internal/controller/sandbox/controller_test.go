package sandbox_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	"paddock.dev/paddock/internal/controller/sandbox"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/testenv"
	"paddock.dev/paddock/internal/testenv/fakenode"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func start(t *testing.T) (*testenv.Env, *agentsv1.Sandbox) {
	t.Parallel()
	env := testenv.New(t)
	fakenode.Start(t, env)
	env.RunControllers(t, func(mgr manager.Manager) error { return sandbox.Setup(mgr, "example.test") })
	sb := &agentsv1.Sandbox{ObjectMeta: env.Meta("a")}
	sb.Spec.PodTemplate.Spec.Containers = []corev1.Container{{Name: "c", Image: "i", Ports: []corev1.ContainerPort{{ContainerPort: 80}}}}
	return env, sb
}

// await reads obj until it satisfies ok.
func await(t *testing.T, env *testenv.Env, obj client.Object, what string, ok func() bool) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if err := env.Client.Get(t.Context(), client.ObjectKeyFromObject(obj), obj); err != nil || ok() {
			return err
		}
		return fmt.Errorf("not %s: %+v", what, obj)
	})
}

func awaitCondition(t *testing.T, env *testenv.Env, sb *agentsv1.Sandbox, condition agentsv1.ConditionType) {
	t.Helper()
	await(t, env, sb, condition.String(), func() bool { return sb.Is(condition) })
}

func patch(t *testing.T, env *testenv.Env, sb *agentsv1.Sandbox, spec string) {
	t.Helper()
	testenv.Must(t, env.Client.Patch(t.Context(), sb, client.RawPatch(types.MergePatchType, []byte(`{"spec":`+spec+`}`))))
}

func TestLifeOfASandbox(t *testing.T) {
	env, sb := start(t)
	sb.Spec.Service = new(true)
	sb.Spec.VolumeClaimTemplates = []agentsv1.PersistentVolumeClaimTemplate{{
		Name: "data",
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
		},
	}}
	testenv.Must(t, env.Client.Create(t.Context(), sb))
	awaitCondition(t, env, sb, agentsv1.SandboxConditionReady)
	if s := sb.Status; s.ServiceFQDN != "a."+env.Namespace+".svc.example.test" || s.LabelSelector != "agents.x-k8s.io/sandbox-name-hash=e40c292c" {
		t.Errorf("status is %+v", s)
	}
	pod, service := &corev1.Pod{ObjectMeta: env.Meta("a")}, &corev1.Service{ObjectMeta: env.Meta("a")}
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: env.Meta("data-a")}
	for _, child := range []client.Object{pod, service, claim} {
		await(t, env, child, "owned", func() bool { return metav1.IsControlledBy(child, sb) })
	}

	patch(t, env, sb, `{"podTemplate":{"metadata":{"labels":{"new":"1"}}}}`)
	await(t, env, pod, "labelled", func() bool { return pod.Labels["new"] == "1" })

	patch(t, env, sb, `{"shutdownTime":"2001-01-01T00:00:00Z"}`)
	for _, child := range []client.Object{pod, service} {
		testenv.Must(t, kube.WaitGone(t.Context(), env.Client, child))
	}
	await(t, env, sb, "expired", func() bool { return sb.Obstacle() != nil && sb.Status.Service == "" })

	patch(t, env, sb, `{"shutdownTime":null}`)
	awaitCondition(t, env, sb, agentsv1.SandboxConditionReady)
	if sb.Is(agentsv1.SandboxConditionStateLost) {
		t.Error("expiry counted as a loss")
	}

	testenv.Must(t, env.Client.Delete(t.Context(), &corev1.Pod{ObjectMeta: env.Meta("a")}))
	awaitCondition(t, env, sb, agentsv1.SandboxConditionStateLost)
	awaitCondition(t, env, sb, agentsv1.SandboxConditionReady)

	patch(t, env, sb, `{"shutdownTime":"2001-01-01T00:00:00Z","shutdownPolicy":"Delete"}`)
	testenv.Must(t, kube.WaitGone(t.Context(), env.Client, sb))
}

func TestAdoptionNeedsConsent(t *testing.T) {
	env, sb := start(t)
	pod := &corev1.Pod{ObjectMeta: env.Meta("a"), Spec: sb.Spec.PodTemplate.Spec}
	testenv.Must(t, env.Client.Create(t.Context(), pod))
	testenv.Must(t, env.Client.Create(t.Context(), sb))
	awaitCondition(t, env, sb, agentsv1.SandboxConditionStalled)

	consent := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"agents.x-k8s.io/adoptable":"true"}}}`))
	testenv.Must(t, env.Client.Patch(t.Context(), pod, consent))
	awaitCondition(t, env, sb, agentsv1.SandboxConditionReady)
	await(t, env, pod, "adopted", func() bool { return pod.UID == sb.Status.PodUID && metav1.IsControlledBy(pod, sb) })
}
