package e2b

import (
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	"paddock.dev/paddock/internal/frontdoor/e2b/api"
	"paddock.dev/paddock/internal/frontdoor/e2b/egress"
	"paddock.dev/paddock/internal/kube"
)

// network is a sandbox's network settings. Only the outbound ones can change.
type network struct {
	outbound
	Public     bool   `json:"allowPublicTraffic"`
	Host       string `json:"maskRequestHost,omitempty"`
	HTTPSPorts []int  `json:"httpsPorts,omitempty"`
}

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
	if err := api.Decode(w, r, &req); err != nil {
		return err
	}
	if err := req.check(); err != nil {
		return err
	}
	if err := checkOwnerless(sb); err != nil {
		return err
	}
	ctx, before := r.Context(), sb.DeepCopy()
	if err := egress.Apply(ctx, s.cached, sb, req.rules(req.Internet)); err != nil {
		return err
	}
	if err := s.patch(ctx, before, sb); err != nil {
		return err
	}
	// The node goes by the Pod's labels. A Pod that is yet to be made will have the new ones.
	pod := &corev1.Pod{}
	err := s.live.Get(ctx, client.ObjectKey{Namespace: sb.Namespace, Name: sb.PodName()}, pod)
	if err == nil {
		_, err = kube.Wait(ctx, s.live, pod, func(pod *corev1.Pod) (bool, error) {
			return pod.Labels[egress.Label] == sb.Spec.PodTemplate.ObjectMeta.Labels[egress.Label], nil
		})
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	return api.NoContent(w)
}
