package server

import (
	"context"
	"errors"
	"fmt"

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
	mgr := p.mgr
	errs := []error{
		sandbox.Setup(mgr, cfg.ClusterDomain),
		sandbox.SetupIdle(mgr, p.nodes),
		snapshot.Setup(mgr),
		snapshot.SetupBucket(mgr, cfg.Bucket),
		template.Setup(mgr),
		build.Setup(mgr, p.direct, p.sandboxes, func(sb *agentsv1.Sandbox) *agentclient.Client { return p.dialer.Agent(reach.RefTo(sb)) }),
		pool.Setup(mgr),
		claim.Setup(mgr, cfg.ClaimLabelDomains),
	}
	if cfg.Compositions {
		errs = append(errs, compose.Setup(ctx, mgr))
	}
	if cfg.Maintenance {
		errs = append(errs, maintenance.Setup(mgr))
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("setting up controllers: %w", err)
	}
	return nil
}
