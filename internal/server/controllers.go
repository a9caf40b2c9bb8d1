package server

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"paddock.dev/paddock/internal/compose"
	"paddock.dev/paddock/internal/sandbox/claim"
	"paddock.dev/paddock/internal/sandbox/controller"
	"paddock.dev/paddock/internal/sandbox/lease"
	"paddock.dev/paddock/internal/sandbox/pool"
	"paddock.dev/paddock/internal/sandbox/snapshots"
	"paddock.dev/paddock/internal/sandbox/template"
)

func addControllers(ctx context.Context, mgr manager.Manager, cfg Config) error {
	for _, setup := range []func(manager.Manager) error{
		func(mgr manager.Manager) error { return controller.Setup(mgr, cfg.ClusterDomain) },
		snapshots.Setup,
		func(mgr manager.Manager) error { return snapshots.SetupBucket(mgr, cfg.Bucket) },
		lease.Setup,
		template.Setup,
		pool.Setup,
		func(mgr manager.Manager) error { return claim.SetupWithLabelDomains(mgr, cfg.ClaimLabelDomains) },
		func(mgr manager.Manager) error {
			if !cfg.Compositions {
				return nil
			}
			return compose.Setup(ctx, mgr)
		},
	} {
		if err := setup(mgr); err != nil {
			return fmt.Errorf("setting up controllers: %w", err)
		}
	}
	return nil
}
