package migrate

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestAPauseAtExpiryMovesToStatus(t *testing.T) {
	env := testenv.New(t)
	for name, tc := range map[string]struct {
		pending string
		want    *agentsv1.Operation
	}{
		"paused-at-expiry": {"first", &agentsv1.Operation{Type: agentsv1.OperationPause, Snapshot: "first", AtExpiry: true, Result: agentsv1.OperationInProgress}},
		"paused-since":     {"second", nil},
	} {
		sb := &agentsv1.Sandbox{ObjectMeta: env.Meta(name)}
		sb.Annotations = map[string]string{expiryPauseAnnotation: "first", paddockv1.PendingSnapshotAnnotation: tc.pending}
		sb.Spec.OperatingMode = agentsv1.SandboxOperatingModeSuspended
		sb.Spec.PodTemplate.Spec.Containers = []corev1.Container{{Name: "c", Image: "i"}}
		testenv.Must(t, env.Client.Create(t.Context(), sb))
		for range 2 {
			testenv.Must(t, Run(t.Context(), env.Client))
			var got agentsv1.Sandbox
			testenv.Must(t, env.Client.Get(t.Context(), client.ObjectKeyFromObject(sb), &got))
			if diff := cmp.Diff(tc.want, got.Status.LastOperation) + cmp.Diff(map[string]string{paddockv1.PendingSnapshotAnnotation: tc.pending}, got.Annotations); diff != "" {
				t.Errorf("%s: (-want +got):\n%s", name, diff)
			}
		}
	}
}

func TestASandboxThatCannotBeMigratedStopsNoOther(t *testing.T) {
	env := testenv.New(t)
	// The first has no room for the longer key that takes the place of its annotation.
	forks := map[string]string{"a-full": strings.Repeat("x", validation.TotalAnnotationSizeLimitB-len(forkAnnotation)), "b-usual": "f"}
	for name, fork := range forks {
		sb := &agentsv1.Sandbox{Namespace: env.Namespace, Name: name, Annotations: map[string]string{forkAnnotation: fork}}
		sb.Spec.PodTemplate.Spec.Containers = []corev1.Container{{Name: "c", Image: "i"}}
		testenv.Must(t, env.Client.Create(t.Context(), sb))
	}
	server, err := kube.NewClient(env.ServerConfig(t))
	testenv.Must(t, err)
	testenv.Must(t, Run(t.Context(), server))
	for name, key := range map[string]string{"a-full": forkAnnotation, "b-usual": paddockv1.FromSnapshotAnnotation} {
		var got agentsv1.Sandbox
		testenv.Must(t, env.Client.Get(t.Context(), env.Key(name), &got))
		if len(got.Annotations) != 1 || got.Annotations[key] != forks[name] {
			t.Errorf("%s has annotations %.80v, want only %s", name, got.Annotations, key)
		}
	}
}
