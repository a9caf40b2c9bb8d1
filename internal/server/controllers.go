package server

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	agentclient "paddock.dev/paddock/internal/agent/client"
	"paddock.dev/paddock/internal/compose"
	"paddock.dev/paddock/internal/controller/build"
	"paddock.dev/paddock/internal/controller/claim"
	"paddock.dev/paddock/internal/controller/pool"
	"paddock.dev/paddock/internal/controller/sandbox"
	"paddock.dev/paddock/internal/controller/snapshot"
	"paddock.dev/paddock/internal/controller/template"
	"paddock.dev/paddock/internal/maintenance"
	"paddock.dev/paddock/internal/server/reach"
)

func addControllers(ctx context.Context, p parts, cfg Config) error {
	for _, setup := range []func(manager.Manager) error{
		func(mgr manager.Manager) error { return sandbox.Setup(mgr, cfg.ClusterDomain) },
		func(mgr manager.Manager) error { return sandbox.SetupIdle(mgr, p.nodes) },
		snapshot.Setup,
		func(mgr manager.Manager) error { return snapshot.SetupBucket(mgr, cfg.Bucket) },
		template.Setup,
		func(mgr manager.Manager) error {
			return build.Setup(mgr, p.direct, p.sandboxes, func(sb *agentsv1.Sandbox) *agentclient.Client { return p.dialer.Agent(reach.RefTo(sb)) })
		},
		pool.Setup,
		func(mgr manager.Manager) error { return claim.Setup(mgr, cfg.ClaimLabelDomains) },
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
