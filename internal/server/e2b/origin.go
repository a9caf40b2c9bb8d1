package e2b

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/controller/template"
	"paddock.dev/paddock/internal/server/e2b/base"
	"paddock.dev/paddock/internal/server/e2b/build"
)

// origin is what a sandbox starts from: a template or a snapshot.
type origin struct {
	template *extv1.SandboxTemplate
	snapshot *paddockv1.SandboxSnapshot
	session  build.Session
}

func (o origin) newSandbox() *agentsv1.Sandbox {
	if o.template != nil {
		return template.NewSandbox(o.template)
	}
	return o.snapshot.NewSandbox()
}

func (o origin) diskOnly() bool {
	return o.snapshot != nil && o.snapshot.Annotations[diskOnlyAnnotation] == "true"
}

func (s *Server) findOrigin(ctx context.Context, tenant, id string) (o origin, err error) {
	if base.Is(id) {
		o.template, err = base.Ensure(ctx, s.cached, tenant)
		o.session.User = base.User
		return o, err
	}
	t, err := build.Resolve(ctx, s.cached, tenant, id)
	if err == nil {
		if session, ok := t.Annotations[build.SessionAnnotation]; ok {
			if err := json.Unmarshal([]byte(session), &o.session); err != nil {
				return o, fmt.Errorf("reading annotation %s of template %q: %w", build.SessionAnnotation, t.Name, err)
			}
		}
		o.template = t
		return o, nil
	} else if !apierrors.IsNotFound(err) {
		return o, err
	}
	snapshots, err := s.snapshotsCalled(ctx, tenant, id)
	if err != nil {
		return o, err
	}
	if len(snapshots) == 0 {
		return o, notFound("template or snapshot", id)
	}
	return origin{snapshot: snapshots[0]}, nil
}
