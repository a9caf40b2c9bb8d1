package install

import (
	"slices"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"paddock.dev/paddock/internal/testenv"
)

func TestTheWebhookGoesWithTheServer(t *testing.T) {
	webhook := metadataOf(admissionv1.SchemeGroupVersion.WithKind("ValidatingWebhookConfiguration"))
	w := observed{children: map[string]*metav1.PartialObjectMetadata{"webhook": webhook, "server": metadataOf(appsv1.SchemeGroupVersion.WithKind("Deployment"))}}
	if step := w.nextRemoval(); !slices.Contains(step.children, webhook) {
		t.Errorf("the next step is %s", step.what)
	}
}

func TestADeletionSparesANamesake(t *testing.T) {
	env := testenv.New(t)
	current := &corev1.ConfigMap{ObjectMeta: env.Meta("a")}
	testenv.Must(t, env.Client.Create(t.Context(), current))
	earlier := current.DeepCopy()
	earlier.UID = "earlier"
	testenv.Must(t, deleteObject(t.Context(), env.Client, earlier))
	testenv.Must(t, env.Client.Get(t.Context(), client.ObjectKeyFromObject(current), current))
}
