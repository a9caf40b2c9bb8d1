package client_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/template"
	"paddock.dev/paddock/internal/testenv"
)

// killedAfterOneWrite returns a Client whose process seems to die once it has made one write.
func killedAfterOneWrite(c client.WithWatch) *paddock.Client {
	var dead bool
	once := func(write func() error) error {
		if dead {
			return errors.New("killed")
		}
		dead = true
		return write()
	}
	return paddock.New(interceptor.NewClient(c, interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, obj client.Object, opts ...client.CreateOption) error {
			return once(func() error { return c.Create(ctx, obj, opts...) })
		},
		Patch: func(ctx context.Context, c client.WithWatch, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
			return once(func() error { return c.Patch(ctx, obj, patch, opts...) })
		},
		Delete: func(context.Context, client.WithWatch, client.Object, ...client.DeleteOption) error {
			return errors.New("killed")
		},
		Watch: func(context.Context, client.WithWatch, client.ObjectList, ...client.ListOption) (watch.Interface, error) {
			return nil, errors.New("killed")
		},
	}))
}

func TestAllOfAnIntentIsInItsFirstWrite(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	_, err := c.fill("", 1)
	testenv.Must(t, err)
	team := map[string]string{"team": "ml"}

	_, err = killedAfterOneWrite(c.Client).Create(ctx, c.Key("cold"), paddock.CreateOptions{Template: "t", TTL: time.Hour, Labels: team, Annotations: team})
	if err == nil {
		t.Fatal("the caller was not killed")
	}
	sb := await(c, "cold", template.IsReady)
	if sb.Spec.ShutdownTime == nil || sb.Labels["team"] != "ml" || sb.Annotations["team"] != "ml" {
		t.Errorf("a killed create left %+v", sb)
	}
	await(c, "cold", func(pod *corev1.Pod) bool { return pod.Labels["team"] == "ml" })

	warm, err := killedAfterOneWrite(c.Client).Create(ctx, c.Key(""), paddock.CreateOptions{Template: "t", Lease: paddock.Lease{Duration: time.Hour}})
	testenv.Must(t, err)
	await(c, warm.Name, func(sb *agentsv1.Sandbox) bool { return sb.Status.Expiry != nil && sb.Status.Expiry.LeaseStarted })

	if _, err = killedAfterOneWrite(c.Client).Snapshot(ctx, c.Key("cold"), paddock.SnapshotOptions{Name: "s", Annotations: team}); err == nil {
		t.Fatal("the caller was not killed")
	}
	if snap := await(c, "s", (*paddockv1.SandboxSnapshot).Captured); snap.Annotations["team"] != "ml" {
		t.Errorf("a killed snapshot left %+v", snap)
	}
}

func TestCreateTakesFromAPoolOnlyWhatFits(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	_, err := c.fill("", 1)
	testenv.Must(t, err)
	member := c.members()[0].Name
	// The CLI's rights, and those to read the template and its policy. There are none on pools.
	var edit rbacv1.ClusterRole
	testenv.Must(t, c.Client.Get(ctx, client.ObjectKey{Name: "paddock:sandbox-edit"}, &edit))
	user, err := paddock.NewForConfig(c.User(t, "user", append(edit.Rules, rbacv1.PolicyRule{
		APIGroups: []string{extv1.GroupVersion.Group, networkingv1.GroupName}, Resources: []string{"sandboxtemplates", "networkpolicies"}, Verbs: []string{"get"},
	})...))
	testenv.Must(t, err)
	testenv.Eventually(t, func() error { return user.Kubernetes().Get(ctx, c.Key("t"), &extv1.SandboxTemplate{}) })

	limit := func(sb *agentsv1.Sandbox) error {
		sb.Spec.PodTemplate.Spec.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}
		return nil
	}
	for what, tc := range map[string]struct {
		name  string
		opts  paddock.CreateOptions
		edits []paddock.Edit
	}{
		"a name":   {name: "mine", opts: paddock.CreateOptions{Template: "t"}},
		"an image": {opts: paddock.CreateOptions{Template: "t", Image: "other"}},
		"labels":   {opts: paddock.CreateOptions{Template: "t", Labels: map[string]string{"net": "none"}}},
		"limits":   {opts: paddock.CreateOptions{Template: "t"}, edits: []paddock.Edit{limit}},
	} {
		sb, err := user.Create(ctx, c.Key(tc.name), tc.opts, tc.edits...)
		if testenv.Must(t, err); sb.Name == member {
			t.Fatalf("a sandbox with %s came from the pool", what)
		}
	}
	sb, err := user.Create(ctx, c.Key(""), paddock.CreateOptions{Template: "t", TTL: time.Hour})
	testenv.Must(t, err)
	if sb.Name != member || len(sb.OwnerReferences) > 0 || paddock.IsInternal(sb) || sb.Spec.ShutdownTime == nil ||
		sb.Labels[agentsv1.SandboxTemplateRefHashLabel] != kube.NameHash("t") || sb.Labels[agentsv1.SandboxLaunchTypeLabel] != agentsv1.SandboxLaunchTypeWarm {
		t.Errorf("got %+v, want member %s with an end, its policy and no owner", sb.ObjectMeta, member)
	}
}

func TestConcurrentCreatesGetDifferentSandboxes(t *testing.T) {
	c := newCluster(t)
	_, err := c.fill("", 3)
	testenv.Must(t, err)
	names := make([]string, 5)
	var callers errgroup.Group
	for i := range names {
		callers.Go(func() error {
			sb, err := paddock.New(c.Client).Create(t.Context(), c.Key(""), paddock.CreateOptions{Template: "t"})
			if err == nil {
				names[i] = sb.Name
			}
			return err
		})
	}
	if testenv.Must(t, callers.Wait()); sets.New(names...).Len() != len(names) {
		t.Errorf("the callers got %v", names)
	}
}

func TestKeepAndDeleteReachAClaim(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	_, err := c.fill("", 1)
	testenv.Must(t, err)
	claim, err := c.claim(func(s *extv1.SandboxClaimSpec) {
		s.Lifecycle = &extv1.Lifecycle{ShutdownTime: &metav1.Time{Time: time.Now().Add(time.Hour)}}
	})
	testenv.Must(t, err)
	key := c.Key(claim.Status.SandboxStatus.Name)
	for _, d := range []time.Duration{8 * time.Hour, 0} {
		_, err = c.verbs.Keep(ctx, key, d)
		testenv.Must(t, err)
		await(c, claim.Name, func(claim *extv1.SandboxClaim) bool {
			end := claim.Spec.Lifecycle.ShutdownTime
			return end == nil && d == 0 || end != nil && time.Until(end.Time).Round(time.Hour) == d
		})
	}
	testenv.Must(t, c.verbs.Delete(ctx, key))
	c.awaitGone(claim, claim.Name)
}

func TestALimitReservesNothing(t *testing.T) {
	f := newFixture(t)
	limits := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourceMemory: resource.MustParse("1Gi")}
	f.create("a", paddock.CreateOptions{Resources: corev1.ResourceRequirements{
		Limits: limits, Requests: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Mi")},
	}})
	if got := f.pod("a").Spec.Containers[0].Resources; !got.Requests.Cpu().IsZero() || got.Requests.Memory().String() != "1Mi" || got.Limits.Cpu().String() != "1" {
		t.Errorf("the stored Pod has %+v", got)
	}
}

func TestAForksLeaseRunsOnlyWhileItDoes(t *testing.T) {
	f := newFixture(t)
	f.create("a", paddock.CreateOptions{})
	fork := func(opts paddock.ForkOptions) string {
		children, err := f.verbs.Fork(f.ctx, f.Key("a"), opts)
		testenv.Must(t, err)
		return children[0].SandboxID
	}
	for _, onExpiry := range []paddockv1.ForkExpiry{"", paddockv1.ForkExpiryShutdownTime} {
		name := fork(paddock.ForkOptions{Lease: time.Hour, OnExpiry: onExpiry})
		testenv.Must(t, f.verbs.Pause(f.ctx, f.Key(name)))
		if e := f.sandbox(name).Status.Expiry; e.Time != nil {
			t.Errorf("%q: the paused child expires: %+v", onExpiry, e)
		}
		if e := f.resume(name).Status.Expiry; e.Time == nil || e.Action != agentsv1.ExpiryDelete {
			t.Errorf("%q: the resumed child has %+v", onExpiry, e)
		}
		testenv.Must(t, f.verbs.Delete(f.ctx, f.Key(name)))
	}

	name := fork(paddock.ForkOptions{FirstLease: time.Second})
	testenv.Eventually(t, func() error {
		if phase := f.sandbox(name).Phase(); phase != agentsv1.SandboxPaused {
			return fmt.Errorf("a child whose lease nobody asked for is %s", phase)
		}
		return nil
	})
	_, err := f.verbs.Keep(f.ctx, f.Key(name), 0)
	testenv.Must(t, err)
	if e := f.resume(name).Status.Expiry; e != nil {
		t.Errorf("the child that is kept has %+v", e)
	}
}

func TestAForksOutcomeOutlastsABreakInTheConnection(t *testing.T) {
	f := newFixture(t)
	f.create("a", paddock.CreateOptions{})
	// The watch breaks, and the caller is back only once the fork's snapshot has gone.
	cutOff := paddock.New(interceptor.NewClient(f.Client, interceptor.Funcs{
		Watch: func(context.Context, client.WithWatch, client.ObjectList, ...client.ListOption) (watch.Interface, error) {
			f.settles(3, 3, 0)
			return watch.NewEmptyWatch(), nil
		},
	}))
	children, err := cutOff.Fork(f.ctx, f.Key("a"), paddock.ForkOptions{Count: 2})
	if testenv.Must(t, err); len(children) != 2 || children[0].Address != f.pod(children[0].SandboxID).Status.PodIP {
		t.Errorf("the children are %+v", children)
	}

	f.node.FailCaptures.Store(true)
	_, err = cutOff.Fork(f.ctx, f.Key("a"), paddock.ForkOptions{})
	wantStatus(t, err, 409, "left no child")
}
