package e2b

import (
	"context"
	"errors"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/nodeapi"
	"paddock.dev/paddock/internal/server/e2b/api"
	"paddock.dev/paddock/internal/server/e2b/egress"
	"paddock.dev/paddock/internal/server/httpjson"
)

// network is a sandbox's network settings. Only the outbound ones can change.
type network struct {
	outbound
	Public     *bool  `json:"allowPublicTraffic"`
	Host       string `json:"maskRequestHost,omitempty"`
	HTTPSPorts []int  `json:"httpsPorts,omitempty"`
}

func (n network) public() bool { return n.Public != nil && *n.Public }

type outbound struct {
	AllowOut    []string       `json:"allowOut,omitempty"`
	DenyOut     []string       `json:"denyOut,omitempty"`
	DNSServers  []string       `json:"dnsServers,omitempty"`
	EgressProxy any            `json:"egressProxy,omitempty"`
	Rules       map[string]any `json:"rules,omitempty"`
}

func (o outbound) check() error {
	switch {
	case o.DNSServers != nil:
		return api.Unsupported("network.dnsServers")
	case o.EgressProxy != nil:
		return api.Unsupported("network.egressProxy")
	case len(o.Rules) > 0:
		return api.Unsupported("network.rules")
	}
	return nil
}

func (o outbound) rules(internet *bool) egress.Rules {
	return egress.Rules{Allow: o.AllowOut, Deny: o.DenyOut, Internet: internet}
}

func (s *Server) setNetwork(w http.ResponseWriter, r *http.Request, sb *agentsv1.Sandbox) error {
	var req struct {
		outbound
		Internet *bool `json:"allow_internet_access"`
	}
	if err := httpjson.Decode(w, r, &req); err != nil {
		return err
	}
	if err := req.check(); err != nil {
		return err
	}
	if err := checkOwnerless(sb); err != nil {
		return err
	}
	ctx := r.Context()
	sb, err := s.verbs.Update(ctx, sb, func(sb *agentsv1.Sandbox) error {
		if err := egress.Apply(ctx, s.cached, sb, req.rules(req.Internet)); err != nil {
			return err
		}
		// A node that saw the new label before its policy would give the Pod the defaults meanwhile.
		return s.awaitNode(ctx, sb, func(*corev1.Pod) (bool, error) { return true, nil })
	})
	if err == nil {
		err = s.awaitRules(ctx, sb)
	}
	if err != nil {
		return err
	}
	return api.NoContent(w)
}

// awaitRules returns once the rules that sb has, or later ones, hold for its Pod and any to come.
func (s *Server) awaitRules(ctx context.Context, sb *agentsv1.Sandbox) error {
	// Until the controller has seen the change, it may yet make a Pod with the old label.
	seen := func(sb *agentsv1.Sandbox) (bool, error) {
		return sb.Condition(agentsv1.SandboxConditionReady) != nil, nil
	}
	if _, err := kube.Wait(ctx, s.live, sb, seen); err != nil {
		return err
	}
	return s.awaitNode(ctx, sb, func(pod *corev1.Pod) (bool, error) {
		latest := &agentsv1.Sandbox{}
		err := s.live.Get(ctx, client.ObjectKeyFromObject(sb), latest)
		return pod.Labels[egress.Label] == latest.Spec.PodTemplate.ObjectMeta.Labels[egress.Label], err
	})
}

// awaitNode returns once the Pod of sb is as wanted, and its node enforces the policies that select
// it. There is nothing to wait for without a Pod, and a node that gets one later catches up first.
func (s *Server) awaitNode(ctx context.Context, sb *agentsv1.Sandbox, wanted func(*corev1.Pod) (bool, error)) error {
	pod, err := kube.Find[corev1.Pod](ctx, s.live, sb.Namespace, sb.PodName())
	if pod == nil || !metav1.IsControlledBy(pod, sb) {
		return err
	}
	_, err = kube.Wait(ctx, s.live, pod, func(pod *corev1.Pod) (bool, error) {
		if ok, err := wanted(pod); !ok || err != nil || pod.Spec.NodeName == "" {
			return ok, err
		}
		err := s.nodes.AwaitPolicy(ctx, pod)
		if errors.Is(err, nodeapi.ErrNotRunning) { // The node is about to report on the Pod, or it is gone.
			return false, nil
		}
		return true, err
	})
	return client.IgnoreNotFound(err)
}
