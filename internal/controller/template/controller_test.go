package template

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/yaml"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	"paddock.dev/paddock/internal/template"
	"paddock.dev/paddock/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func testTemplate(namespace string) *extv1.SandboxTemplate {
	t := &extv1.SandboxTemplate{Namespace: namespace, Name: "a"}
	t.Spec.PodTemplate.Spec.Containers = []corev1.Container{{Name: "main", Image: "image"}}
	t.Spec.VolumeClaimTemplates = []agentsv1.PersistentVolumeClaimTemplate{{Name: "data"}}
	return t
}

func TestPolicyFollowsItsTemplate(t *testing.T) {
	env, ctx := testenv.New(t), t.Context()
	stop := env.RunControllers(t, Setup)
	tmpl, policy := testTemplate(env.Namespace), &networkingv1.NetworkPolicy{}
	expect := func(rules string) {
		t.Helper()
		var want networkingv1.NetworkPolicySpec
		testenv.Must(t, yaml.UnmarshalStrict([]byte(`
podSelector: {matchLabels: {agents.x-k8s.io/sandbox-template-ref-hash: e40c292c}}
policyTypes: [Ingress, Egress]`+rules), &want))
		testenv.Eventually(t, func() error {
			if err := env.Client.Get(ctx, env.Key("a-network-policy"), policy); err != nil {
				return err
			}
			if diff := cmp.Diff(want, policy.Spec); diff != "" || !metav1.IsControlledBy(policy, tmpl) {
				return fmt.Errorf("owned by %v (-want +got):\n%s", policy.OwnerReferences, diff)
			}
			return nil
		})
	}
	const defaults = `
ingress:
- from:
  - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: agent-sandbox-system}}
    podSelector: {matchLabels: {app: sandbox-router}}
egress:
- to:
  - ipBlock: {cidr: 0.0.0.0/0, except: [10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16, 169.254.0.0/16]}
  - ipBlock: {cidr: "::/0", except: ["fc00::/7", "fe80::/10"]}`

	testenv.Must(t, env.Client.Create(ctx, tmpl))
	expect(defaults)
	testenv.Must(t, env.Client.Delete(ctx, policy))
	expect(defaults)

	testenv.Must(t, env.Client.Delete(ctx, tmpl))
	tmpl = testTemplate(env.Namespace)
	tmpl.Spec.NetworkPolicy = &extv1.NetworkPolicySpec{Egress: []networkingv1.NetworkPolicyEgressRule{
		{Ports: []networkingv1.NetworkPolicyPort{{Port: new(intstr.FromInt32(443))}}},
	}}
	testenv.Must(t, env.Client.Create(ctx, tmpl))
	expect("\negress: [{ports: [{port: 443, protocol: TCP}]}]")
	writes := interceptor.NewClient(env.Client, interceptor.Funcs{Update: func(context.Context, client.WithWatch, client.Object, ...client.UpdateOption) error {
		return errors.New("the stored policy differs from the wanted one, so every call would write")
	}})
	testenv.Must(t, template.EnsurePolicy(ctx, writes, tmpl))

	tmpl.Spec.NetworkPolicyManagement = extv1.NetworkPolicyManagementUnmanaged
	testenv.Must(t, env.Client.Update(ctx, tmpl))
	testenv.Eventually(t, func() error {
		if err := env.Client.Get(ctx, env.Key(policy.Name), policy); !apierrors.IsNotFound(err) {
			return errors.Join(errors.New("the policy is still there"), err)
		}
		return nil
	})

	stop()
	testenv.Must(t, env.Client.Create(ctx, &networkingv1.NetworkPolicy{ObjectMeta: env.Meta(template.PolicyName(tmpl))}))
	_, err := reconciler{env.Client}.Reconcile(ctx, tmpl)
	testenv.Must(t, err)
	tmpl.Spec.NetworkPolicyManagement = extv1.NetworkPolicyManagementManaged
	if err := template.EnsurePolicy(ctx, env.Client, tmpl); !errors.Is(err, template.ErrForeignPolicy) {
		t.Errorf("got %v, want someone else's policy left alone and reported", err)
	}
}
