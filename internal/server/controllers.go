package server

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"paddock.dev/paddock/internal/compose"
	"paddock.dev/paddock/internal/controller/claim"
	"paddock.dev/paddock/internal/controller/pool"
	"paddock.dev/paddock/internal/controller/sandbox"
	"paddock.dev/paddock/internal/controller/snapshot"
	"paddock.dev/paddock/internal/controller/template"
	"paddock.dev/paddock/internal/maintenance"
)

func addControllers(ctx context.Context, p parts, cfg Config) error {
	for _, setup := range []func(manager.Manager) error{
		func(mgr manager.Manager) error { return sandbox.Setup(mgr, cfg.ClusterDomain) },
		func(mgr manager.Manager) error { return sandbox.SetupIdle(mgr, p.nodes) },
		snapshot.Setup,
		func(mgr manager.Manager) error { return snapshot.SetupBucket(mgr, cfg.Bucket) },
		template.Setup,
		pool.Setup,
		func(mgr manager.Manager) error { return claim.SetupWithLabelDomains(mgr, cfg.ClaimLabelDomains) },
		func(mgr manager.Manager) error {
			if !cfg.Compositions {
				return nil
			}
			return compose.Setup(ctx, mgr)
		},
		func(mgr manager.Manager) error {
			if !cfg.Maintenance {
				return nil
			}
			return maintenance.Setup(mgr)
		},
	} {
		if err := setup(p.mgr); err != nil {
			return fmt.Errorf("setting up controllers: %w", err)
		}
	}
	return nil
}
