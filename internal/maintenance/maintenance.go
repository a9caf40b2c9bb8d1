// Package maintenance takes nodes out of service within a budget, without losing sandboxes.
package maintenance

import (
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"paddock.dev/paddock/internal/maintenance/approval"
	"paddock.dev/paddock/internal/maintenance/drain"
)

// Setup adds the controllers that approve requests and drain nodes to mgr, which must come from
// kubemanager.New. To hold evictions too, add a Webhook.
func Setup(mgr manager.Manager) error {
	return errors.Join(approval.Setup(mgr), drain.Setup(mgr))
}
