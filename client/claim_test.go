package client_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/testenv"
)

func because(reason string) func(*extv1.SandboxClaim) bool {
	return func(c *extv1.SandboxClaim) bool {
		ready := meta.FindStatusCondition(c.Status.Conditions, "Ready")
		return ready != nil && ready.Reason == reason
	}
}

func TestLifeOfAClaim(t *testing.T) {
	c := newCluster(t)
	_, err := c.fill("", 1)
	testenv.Must(t, err)
	member := c.members()[0]
	warm := await(c, member.Name, func(pod *corev1.Pod) bool { return pod.Annotations[agentsv1.SafeToEvictAnnotation] == "true" })

	const team = "sandbox.users.io/team"
	got, err := c.claim(func(s *extv1.SandboxClaimSpec) { s.AdditionalPodMetadata.Labels = map[string]string{team: "ml"} })
	testenv.Must(t, err)
	if s := got.Status.SandboxStatus; s.Name != member.Name || len(s.PodIPs) != 1 {
		t.Fatalf("the claim has %+v, want %s and its address", s, member.Name)
	}
	await(c, member.Name, func(pod *corev1.Pod) bool {
		return pod.UID == warm.UID && pod.Labels[team] == "ml" && pod.Labels[agentsv1.SandboxClaimUIDLabel] == string(got.UID) &&
			pod.Labels[agentsv1.SandboxTemplateRefHashLabel] == kube.NameHash("t") && pod.Annotations[agentsv1.SandboxClaimNameAnnotation] == got.Name &&
			pod.Labels[agentsv1.SandboxWarmPoolLabel] == "" && pod.Annotations[agentsv1.SafeToEvictAnnotation] == ""
	})
	await(c, got.Name, func(c *extv1.SandboxClaim) bool {
		return c.Annotations[extv1.AssignedSandboxNameAnnotation] == member.Name
	})

	c.patch(got, got.Name, `{"spec":{"additionalPodMetadata":null}}`)
	await(c, member.Name, func(pod *corev1.Pod) bool { return pod.Labels[team] == "" })
	c.patch(&extv1.SandboxTemplate{}, "t", `{"spec":{"podTemplate":{"metadata":{"labels":{"tier":"test"}}}}}`)
	await(c, member.Name, func(pod *corev1.Pod) bool { return pod.Labels["tier"] == "test" })

	c.patch(&member, member.Name, `{"spec":{"operatingMode":"Suspended"}}`)
	if name := await(c, got.Name, because("SandboxSuspended")).Status.SandboxStatus.Name; name != member.Name {
		t.Errorf("the suspended claim names %q", name)
	}

	testenv.Must(t, c.Client.Delete(t.Context(), &member))
	second := await(c, got.Name, because("DependenciesReady")).Status.SandboxStatus.Name
	if second == member.Name {
		t.Error("the claim still names the deleted Sandbox")
	}

	testenv.Must(t, c.verbs.DeletePool(t.Context(), c.Key("p")))
	c.patch(got, got.Name, fmt.Sprintf(`{"spec":{"lifecycle":{"shutdownTime":%q}}}`, time.Now().Add(time.Second).Format(time.RFC3339)))
	await(c, got.Name, because("ClaimExpired"))
	c.awaitGone(&agentsv1.Sandbox{}, second)
	c.patch(got, got.Name, `{"spec":{"lifecycle":{"shutdownPolicy":"Delete"}}}`)
	c.awaitGone(got, got.Name)
}

func TestClaimOutlivesItsPodByItsTTL(t *testing.T) {
	c := newCluster(t)
	_, err := c.fill("", 0)
	testenv.Must(t, err)
	got, err := c.claim(func(s *extv1.SandboxClaimSpec) {
		s.Lifecycle = &extv1.Lifecycle{TTLSecondsAfterFinished: new(int32(1))}
	})
	testenv.Must(t, err)
	pod := &corev1.Pod{ObjectMeta: c.Meta(got.Name)}
	testenv.Must(t, c.Client.Status().Patch(t.Context(), pod, client.RawPatch(types.MergePatchType, []byte(`{"status":{"phase":"Succeeded","conditions":null}}`))))
	await(c, got.Name, func(c *extv1.SandboxClaim) bool {
		return because("ClaimExpired")(c) && c.Status.SandboxStatus.Name == "" && meta.IsStatusConditionTrue(c.Status.Conditions, "Finished")
	})
	if left := c.sandboxes(); len(left) > 0 {
		t.Errorf("%s is left", left[0].Name)
	}
}

func TestClaimHealsAndEnvStartsCold(t *testing.T) {
	c := newCluster(t)
	env := func(s *extv1.SandboxClaimSpec) { s.Env = []extv1.EnvVar{{Name: "A", Value: "1"}} }
	_, err := c.claim(plain)
	wantReason(t, err, "WarmPoolNotFound")

	early := paddock.NewClaim(c.Key("p"))
	env(&early.Spec)
	testenv.Must(t, c.Client.Create(t.Context(), early))
	await(c, early.Name, because("WarmPoolNotFound"))
	p := &extv1.SandboxWarmPool{ObjectMeta: c.Meta("p"), Spec: extv1.SandboxWarmPoolSpec{TemplateRef: extv1.SandboxTemplateRef{Name: "t"}}}
	testenv.Must(t, c.Client.Create(t.Context(), p))
	await(c, early.Name, because("TemplateNotFound"))
	_, err = c.verbs.TemplateFromImage(t.Context(), c.Key("t"), "", nil)
	testenv.Must(t, err)
	await(c, early.Name, because("EnvVarsInjectionRejected"))
	await(c, "p", func(p *extv1.SandboxWarmPool) bool { return p.Status.ReadyReplicas == 1 })
	c.patch(&extv1.SandboxTemplate{}, "t", `{"spec":{"envVarsInjectionPolicy":"Allowed"}}`)
	await(c, early.Name, because("DependenciesReady"))
	await(c, early.Name, func(pod *corev1.Pod) bool { return len(pod.Spec.Containers[0].Env) == 1 })

	var claims extv1.SandboxClaimList
	testenv.Must(t, c.Client.List(t.Context(), &claims, client.InNamespace(c.Namespace)))
	if len(claims.Items) != 1 {
		t.Errorf("%d claims exist, want the failed one deleted", len(claims.Items))
	}
}

func TestColdStartLeavesANamesakeAlone(t *testing.T) {
	c := newCluster(t)
	_, err := c.fill("", 0)
	testenv.Must(t, err)
	_, err = c.verbs.Create(t.Context(), c.Key("mine"), paddock.CreateOptions{Template: "t"})
	testenv.Must(t, err)
	request := paddock.NewClaim(c.Key("p"))
	request.Name = "mine"
	_, err = c.verbs.Claim(t.Context(), request)
	wantReason(t, err, "ReconcilerError")
	if owners := c.sandboxes()[0].OwnerReferences; len(owners) > 0 {
		t.Errorf("the Sandbox is owned by %v", owners)
	}
}

func TestBurstAcrossARestart(t *testing.T) {
	const size, claims = 6, 24
	c := newCluster(t)
	members, owners, adopted := sets.New[string](), map[string]types.UID{}, make(chan struct{}, claims)
	c.observe(&agentsv1.SandboxList{}, func(event watch.Event) {
		sb, ok := event.Object.(*agentsv1.Sandbox)
		if !ok {
			return
		}
		switch owner := metav1.GetControllerOf(sb); {
		case event.Type == watch.Deleted:
			t.Errorf("%s was deleted", sb.Name)
		case owners[sb.Name] != "":
			if owners[sb.Name] != owner.UID {
				t.Errorf("%s changed hands", sb.Name)
			}
		case owner.Kind == "SandboxClaim":
			members.Delete(sb.Name)
			if owners[sb.Name] = owner.UID; len(owners) <= claims {
				adopted <- struct{}{}
			}
		case members.Insert(sb.Name).Len() > size:
			t.Errorf("the pool has %d members", members.Len())
		}
	})
	_, err := c.fill("", size)
	testenv.Must(t, err)

	var burst sync.WaitGroup
	results := make([]*extv1.SandboxClaim, claims)
	for i := range claims {
		burst.Go(func() {
			var err error
			if results[i], err = c.claim(plain); err != nil {
				t.Error(err)
			}
		})
	}
	for range size / 2 {
		<-adopted
	}
	c.stop()
	c.start()
	if burst.Wait(); t.Failed() {
		return
	}

	for _, result := range results {
		owned := c.sandboxes(client.MatchingLabels{agentsv1.SandboxClaimUIDLabel: string(result.UID)})
		if len(owned) != 1 || owned[0].Name != result.Status.SandboxStatus.Name {
			t.Errorf("claim %s was given %s and owns %d", result.Name, result.Status.SandboxStatus.Name, len(owned))
		}
	}
	testenv.Eventually(t, func() error {
		if n := len(c.sandboxes()); n != size+claims {
			return fmt.Errorf("%d Sandboxes, want one for each claim and a full pool", n)
		}
		return nil
	})
}
