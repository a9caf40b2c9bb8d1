package client_test

import (
	"fmt"
	"strings"
	"testing"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/testenv"
	"paddock.dev/paddock/internal/testenv/fakenode"
)

func TestScaleAndUpdate(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	p, err := c.fill("v1", 3)
	testenv.Must(t, err)
	scale := &autoscalingv1.Scale{}
	testenv.Must(t, c.Client.SubResource("scale").Get(ctx, p, scale))
	if scale.Status.Replicas != 3 || scale.Status.Selector != agentsv1.SandboxWarmPoolLabel+"="+kube.NameHash("p") {
		t.Errorf("the scale is %+v", scale.Status)
	}

	p, err = c.verbs.ScalePool(ctx, c.Key("p"), 2)
	testenv.Must(t, err)
	_, err = c.full(p)
	if testenv.Must(t, err); len(c.members()) != 2 {
		t.Errorf("%d members, want 2", len(c.members()))
	}

	c.patch(&extv1.SandboxTemplate{}, "t", `{"spec":{"podTemplate":{"spec":{"containers":[{"name":"main","image":"v2"}]}}}}`)
	stale, err := c.claim(plain)
	testenv.Must(t, err)
	c.patch(p, "p", `{"spec":{"updateStrategy":{"type":"Recreate"}}}`)
	testenv.Eventually(t, func() error {
		count := map[string]int{}
		for _, sb := range c.sandboxes() {
			count[metav1.GetControllerOf(&sb).Name+" "+sb.Spec.PodTemplate.Spec.Containers[0].Image]++
		}
		if len(count) != 2 || count["p v2"] != 2 || count[stale.Name+" v1"] != 1 {
			return fmt.Errorf("got %v, want two new members and the old claimed Sandbox", count)
		}
		return nil
	})
}

func TestABadImageFailsPromptly(t *testing.T) {
	c := newCluster(t)
	_, err := c.fill(fakenode.MissingImage, 1)
	if wantReason(t, err, "MemberFailed"); !strings.Contains(fmt.Sprint(err), "manifest unknown") {
		t.Errorf("%v does not give the cause", err)
	}
	_, err = c.claim(plain)
	wantReason(t, err, "ErrImagePull")

	if _, err = c.verbs.Create(t.Context(), c.Key("s"), paddock.CreateOptions{Template: "t"}); !strings.Contains(fmt.Sprint(err), "manifest unknown") {
		t.Errorf("%v does not give the cause", err)
	}
	if err := c.Client.Get(t.Context(), c.Key("s"), &agentsv1.Sandbox{}); !apierrors.IsNotFound(err) {
		t.Errorf("got %v, want the failed Sandbox deleted", err)
	}
}

func TestNothingStartsWithoutItsPolicy(t *testing.T) {
	c := newCluster(t)
	foreign := &networkingv1.NetworkPolicy{ObjectMeta: c.Meta("t-network-policy")}
	testenv.Must(t, c.Client.Create(t.Context(), foreign))
	_, err := c.fill("", 1)
	wantReason(t, err, "CreateFailed")
	_, err = c.claim(plain)
	wantReason(t, err, "ReconcilerError")
	if _, err = c.verbs.Create(t.Context(), c.Key("s"), paddock.CreateOptions{Template: "t"}); err == nil || len(c.sandboxes()) > 0 {
		t.Errorf("got %v and %d Sandboxes, want an error and none", err, len(c.sandboxes()))
	}

	testenv.Must(t, client.IgnoreNotFound(c.Client.Delete(t.Context(), foreign)))
	await(c, "p", func(p *extv1.SandboxWarmPool) bool { return p.Status.ReadyReplicas == 1 })
}

func TestAFullNodeIsReported(t *testing.T) {
	c := newCluster(t)
	c.node.Capacity.Store(1)
	_, err := c.fill("", 2)
	if wantReason(t, err, "MemberFailed"); !strings.Contains(fmt.Sprint(err), "Insufficient memory") {
		t.Errorf("%v does not give the cause", err)
	}
	_, err = c.claim(plain)
	testenv.Must(t, err)
}
