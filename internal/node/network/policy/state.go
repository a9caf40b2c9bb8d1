package policy

import (
	"errors"
	"maps"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// State follows a cluster's objects and keeps the filter that they compile to. The work for one Pod
// does not depend on the number of other Pods. A State is not safe for concurrent use.
type State struct {
	podCIDR    netip.Prefix
	namespaces map[string]labels.Set
	policies   map[string]map[string]*Policy // by namespace, then name
	pods       map[types.UID]*member
	// clusterEgress adds to the default egress of a node among others.
	clusterEgress []*grant
	filter
}

// member is a Pod with the grants that it holds.
type member struct {
	Pod
	grants []*grant
}

// NewState returns the State of an empty cluster, for a node whose Pods are in podCIDR.
func NewState(podCIDR netip.Prefix) *State {
	return &State{
		podCIDR:    podCIDR,
		namespaces: map[string]labels.Set{},
		policies:   map[string]map[string]*Policy{},
		pods:       map[types.UID]*member{},
		filter:     newFilter(),
	}
}

// SetNamespace records a Namespace's labels. Nil means that it is gone.
func (s *State) SetNamespace(name string, set labels.Set) {
	s.namespaces[name] = set
	if set == nil {
		delete(s.namespaces, name)
	}
	for uid, m := range s.pods {
		if m.Namespace == name {
			s.regroup(uid, m.Pod)
		}
	}
}

// SetPolicy adds or replaces a policy.
func (s *State) SetPolicy(p *Policy) {
	if s.policies[p.namespace] == nil {
		s.policies[p.namespace] = map[string]*Policy{}
	}
	old := s.policies[p.namespace][p.name]
	s.policies[p.namespace][p.name] = p
	s.regrantSelected(old, p)
}

// DeletePolicy removes a policy, if it is there.
func (s *State) DeletePolicy(namespace, name string) {
	old := s.policies[namespace][name]
	delete(s.policies[namespace], name)
	if len(s.policies[namespace]) == 0 {
		delete(s.policies, namespace)
	}
	s.regrantSelected(old, nil)
}

// SetPod adds or replaces a Pod.
func (s *State) SetPod(uid types.UID, pod Pod) {
	old, m := s.pods[uid], &member{Pod: pod}
	if old != nil && old.Addr == pod.Addr && old.Local == pod.Local && maps.Equal(old.Labels, pod.Labels) && slices.Equal(old.Isolated, pod.Isolated) {
		return // The rest of a Pod cannot change.
	}
	s.pods[uid] = m
	s.regroup(uid, pod)
	s.updateGrants(m)
	if old != nil {
		s.revoke(old.Addr, old.grants)
	}
}

// DeletePod removes a Pod, if it is there.
func (s *State) DeletePod(uid types.UID) {
	m := s.pods[uid]
	if m == nil {
		return
	}
	delete(s.pods, uid)
	s.revoke(m.Addr, m.grants)
	for _, r := range s.peerSets {
		s.setMembers(r, uid, nil)
	}
}

// Check returns the errors of the policies that select pod.
func (s *State) Check(pod Pod) error {
	var errs []error
	for _, p := range s.policies[pod.Namespace] {
		if p.err != nil && p.selects(pod) {
			errs = append(errs, p.err)
		}
	}
	return errors.Join(errs...)
}

// Isolates reports whether a local Pod has only what policies allow in a direction, and not the defaults.
func (s *State) Isolates(uid types.UID, d Direction) bool {
	m := s.pods[uid]
	if m == nil {
		return false
	}
	for _, p := range s.policies[m.Namespace] {
		if _, limits := p.grants[d]; limits && p.selects(m.Pod) {
			return true
		}
	}
	return slices.Contains(m.Isolated, d)
}

func (s *State) regrantSelected(old, now *Policy) {
	for _, m := range s.pods {
		if old.selects(m.Pod) || now.selects(m.Pod) {
			s.updateGrants(m)
		}
	}
}

// updateGrants gives before it takes, so that a grant that stays is not rebuilt.
func (s *State) updateGrants(m *member) {
	old := m.grants
	m.grants = grantsOf(m.Pod, s.policies[m.Namespace], s.podCIDR, s.clusterEgress)
	for _, r := range s.give(m.Addr, m.grants) {
		for uid, peer := range s.pods {
			s.setMembers(r, uid, r.elements(peer.Pod, s.namespaces[peer.Namespace]))
		}
	}
	s.revoke(m.Addr, old)
}

func (s *State) regroup(uid types.UID, pod Pod) {
	for _, r := range s.peerSets {
		s.setMembers(r, uid, r.elements(pod, s.namespaces[pod.Namespace]))
	}
}

// grantsOf decides what a Pod may do, given the policies of its namespace.
func grantsOf(pod Pod, policies map[string]*Policy, podCIDR netip.Prefix, clusterEgress []*grant) []*grant {
	if !pod.Local {
		return nil
	}
	var grants []*grant
	isolated := map[Direction]bool{}
	for _, d := range pod.Isolated {
		isolated[d] = true
	}
	for _, p := range policies {
		if !p.selects(pod) {
			continue
		}
		for d, granted := range p.grants {
			isolated[d] = true
			grants = append(grants, granted...)
		}
	}
	for _, d := range []Direction{Egress, Ingress} {
		if !isolated[d] {
			grants = append(grants, defaultGrant(d, pod.Namespace, podCIDR))
		}
	}
	if !isolated[Egress] {
		grants = append(grants, clusterEgress...)
	}
	return grants
}
