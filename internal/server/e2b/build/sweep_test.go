package build

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// runningBuild stores all that a build has just before its end, as last saved some time ago.
func runningBuild(t *testing.T, env *testenv.Env, name string, silence time.Duration) (*record, []client.Object) {
	t.Helper()
	stored := &corev1.ConfigMap{ObjectMeta: partOf(env.Namespace, name, name)}
	stored.Annotations = map[string]string{stateAnnotation: encode(state{Phase: building, Updated: time.Now().Add(-silence)})}
	testenv.Must(t, env.Client.Create(t.Context(), stored))
	rec, err := recordOf(stored.ObjectMeta)
	testenv.Must(t, err)
	var spec agentsv1.SandboxSpec
	spec.PodTemplate.Spec = paddock.ImagePod("", nil)
	parts := []client.Object{
		&agentsv1.Sandbox{ObjectMeta: rec.part(), Spec: spec},
		&agentsv1.Sandbox{ObjectMeta: env.Meta(depotName(name)), Spec: *spec.DeepCopy()},
		&corev1.Secret{ObjectMeta: rec.part()},
		&paddockv1.SandboxSnapshot{ObjectMeta: rec.part(), Spec: paddockv1.SandboxSnapshotSpec{SandboxName: rec.part().Name}},
	}
	for _, part := range parts {
		testenv.Must(t, env.Client.Create(t.Context(), part))
	}
	return rec, parts
}

func TestSweepEndsOnlyTheBuildOfADeadServer(t *testing.T) {
	env, ctx := testenv.New(t), t.Context()
	dead, deadParts := runningBuild(t, env, "dead", 2*silenceLimit)
	alive, aliveParts := runningBuild(t, env, "alive", 0)
	(&Service{kube: env.Client}).sweep(ctx, env.Namespace)

	records, err := listRecords(ctx, env.Client, client.InNamespace(env.Namespace), client.MatchingLabels{NameLabel: "dead"})
	testenv.Must(t, err)
	if got := records[0].state; got.Phase != failed || got.Reason.Message != errServerStopped.Error() {
		t.Errorf("the build is %+v", got)
	}
	for _, part := range deadParts {
		if err := env.Client.Get(ctx, client.ObjectKeyFromObject(part), part); !apierrors.IsNotFound(err) {
			t.Errorf("%T %s is left: %v", part, part.GetName(), err)
		}
	}
	if err := dead.save(ctx, env.Client, ""); !apierrors.IsConflict(err) {
		t.Errorf("a server that comes back saves with %v, want a conflict", err)
	}

	for _, part := range aliveParts {
		testenv.Must(t, env.Client.Get(ctx, client.ObjectKeyFromObject(part), part))
	}
	testenv.Must(t, alive.save(ctx, env.Client, ""))
}
