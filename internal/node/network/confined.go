package network

import (
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	"paddock.dev/paddock/internal/node/network/policy"
)

// CheckConfined fails if an attached Pod has the defaults in a direction that a snapshot's source
// was limited in. The Sandbox controller makes no such Pod, but others can.
func (n *Network) CheckConfined(uid types.UID, source *agentsv1.Confinement) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, d := range policy.DirectionsOf(source) {
		if !n.state.Isolates(uid, d) {
			return fmt.Errorf("a NetworkPolicy limited its source's %s, and none limits this Pod's", d)
		}
	}
	return nil
}
