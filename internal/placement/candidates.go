package placement

import (
	"hash/crc32"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// Candidates names up to two open nodes, other than from, that a Pod's selectors and tolerations
// allow. They depend on seed, so taking the emptier of the two spreads a burst of choices well.
func (nodes Nodes) Candidates(spec *corev1.PodSpec, from, seed string) []string {
	required := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: *spec})
	allowed := slices.DeleteFunc(slices.Clone(nodes), func(node corev1.Node) bool {
		matches, _ := required.Match(&node) // A selector that is invalid matches nothing.
		_, tainted := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, spec.Tolerations, nil, false)
		return !matches || tainted
	}).Open(from)
	if len(allowed) <= 2 {
		return allowed
	}
	first := pick(allowed, seed)
	return []string{first, pick(slices.DeleteFunc(allowed, func(name string) bool { return name == first }), seed)}
}

// pick spreads seeds over names, and chooses the same when it is asked again.
func pick(names []string, seed string) string {
	return names[crc32.ChecksumIEEE([]byte(seed))%uint32(len(names))]
}
