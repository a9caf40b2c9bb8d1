package e2b

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"connectrpc.com/connect"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	"paddock.dev/paddock/internal/agent/gen/agentv1"
	"paddock.dev/paddock/internal/controller/template"
	"paddock.dev/paddock/internal/server/e2b/access"
	"paddock.dev/paddock/internal/server/e2b/api"
	"paddock.dev/paddock/internal/server/e2b/build"
	"paddock.dev/paddock/internal/server/e2b/egress"
	"paddock.dev/paddock/internal/server/httpjson"
	"paddock.dev/paddock/internal/server/reach"
)

// order is a checked request for a sandbox.
type order struct {
	createRequest
	origin
	tenant  string
	timeout time.Duration
	// once is the Idempotency-Key, and digest stands for the request that came with it.
	once, digest string
}

// poolable reports whether a Sandbox that is already running will do. Rules must be in force before
// the first packet, volumes are mounted at the start, and the other two need a name of their own.
func (o *order) poolable() bool {
	return o.template != nil && o.rules().Open() && len(o.VolumeMounts) == 0 && !o.Network.public() && o.once == ""
}

func (o *order) stamp(sb *agentsv1.Sandbox) {
	sb.Annotations = labels.Merge(sb.Annotations, o.annotations())
	if o.once != "" {
		sb.Annotations[requestAnnotation] = o.digest
	}
	expireIn(sb, o.timeout)
}

func (s *Server) create(w http.ResponseWriter, r *http.Request, tenant string) error {
	o, err := s.readOrder(w, r, tenant)
	if err != nil {
		return err
	}
	ctx := r.Context()
	if o.once != "" {
		ctx = context.WithoutCancel(ctx) // A retry may be waiting for this very sandbox.
	}
	ctx, cancel := context.WithTimeout(ctx, verbTimeout)
	defer cancel()

	sb, err := s.obtain(ctx, o)
	if apierrors.IsAlreadyExists(err) && o.once != "" {
		sb, err = s.replay(ctx, o)
	} else if err == nil {
		if err = s.handOver(ctx, sb, o); err != nil {
			err = s.discard(ctx, sb, err)
		}
	}
	if err != nil {
		return err
	}
	return api.WriteJSON(w, http.StatusCreated, s.handleOf(r, sb))
}

// discard deletes a sandbox whose hand-over has failed, since nobody knows its ID.
func (s *Server) discard(ctx context.Context, sb *agentsv1.Sandbox, failure error) error {
	return errors.Join(failure, client.IgnoreNotFound(s.live.Delete(context.WithoutCancel(ctx), sb, client.Preconditions{UID: &sb.UID})))
}

func (s *Server) readOrder(w http.ResponseWriter, r *http.Request, tenant string) (o *order, err error) {
	o = &order{tenant: tenant, once: r.Header.Get("Idempotency-Key")}
	if err := httpjson.Decode(w, r, &o.createRequest); err != nil {
		return nil, err
	}
	o.TemplateID = cmp.Or(o.TemplateID, "base")
	if err := o.check(); err != nil {
		return nil, err
	}
	if o.timeout, err = timeoutOf(o.Timeout, defaultTimeout); err != nil {
		return nil, err
	}
	if o.timeout == 0 {
		return nil, api.Errorf(http.StatusBadRequest, "a new sandbox needs a timeout of at least a second")
	}
	if o.Network.Public == nil { // As on E2B, where it is the project's default.
		o.Network.Public = new(s.traffic.AllowsPublic(r.Context(), tenant))
	}
	if o.once != "" {
		encoded, _ := json.Marshal(o.createRequest) // It came from JSON.
		o.digest = s.key.Digest("request", string(encoded))
	}
	o.origin, err = s.findOrigin(r.Context(), tenant, o.TemplateID)
	return o, err
}

// obtain returns a Ready Sandbox: from a pool if it can, and otherwise a new one.
func (s *Server) obtain(ctx context.Context, o *order) (*agentsv1.Sandbox, error) {
	sb := o.newSandbox()
	sb.Name = access.Name(o.tenant, cmp.Or(o.once, rand.Text()))
	if err := s.mount(ctx, sb, o.VolumeMounts); err != nil {
		return nil, err
	}
	if err := s.fence(ctx, sb, o); err != nil {
		return nil, err
	}
	if o.poolable() {
		member, err := s.pools.Take(ctx, o.template, func(member *agentsv1.Sandbox) {
			egress.Copy(member, sb)
			o.stamp(member)
		})
		if member != nil && sb.Labels[agentsv1.SandboxTemplateRefHashLabel] == "" {
			// In its pool it had the namespace's defaults, which the caller's first command must not get.
			relabelled := func(pod *corev1.Pod) (bool, error) {
				return pod.Labels[agentsv1.SandboxTemplateRefHashLabel] == "", nil
			}
			if err := s.awaitNode(ctx, member, relabelled); err != nil {
				return nil, s.discard(ctx, member, err)
			}
		}
		if member != nil || err != nil {
			return member, err
		}
	}
	o.stamp(sb)
	return s.verbs.Start(ctx, sb, nil)
}

// fence stores the NetworkPolicy of a Sandbox that has not been stored yet.
func (s *Server) fence(ctx context.Context, sb *agentsv1.Sandbox, o *order) error {
	t := o.template // Without one, the snapshot brings its source's policy.
	if t != nil {
		if err := template.EnsurePolicy(ctx, s.cached, t); err != nil {
			return err
		}
	}
	switch {
	case !o.rules().Open():
		return egress.Apply(ctx, s.cached, sb, o.rules())
	case t != nil && t.Labels[build.NameLabel] != "" && !template.Managed(t):
		return egress.Isolate(ctx, s.cached, sb)
	}
	return nil
}

// replay returns the sandbox that an earlier request with the same Idempotency-Key made, or is making.
func (s *Server) replay(ctx context.Context, o *order) (*agentsv1.Sandbox, error) {
	sb, key := &agentsv1.Sandbox{}, client.ObjectKey{Namespace: o.tenant, Name: access.Name(o.tenant, o.once)}
	switch err := s.live.Get(ctx, key, sb); {
	case err != nil:
		return nil, err
	case sb.Annotations[requestAnnotation] != o.digest:
		return nil, api.Errorf(http.StatusConflict, "this Idempotency-Key was used for a different request, which made sandbox %q", sb.Name)
	case paused(sb):
		return sb, nil
	}
	sb, err := s.verbs.WaitReady(ctx, key, nil)
	if err != nil {
		return nil, err
	}
	return sb, s.setSession(ctx, sb, o.session, o.Env)
}

func (s *Server) handOver(ctx context.Context, sb *agentsv1.Sandbox, o *order) error {
	if o.diskOnly() {
		if err := s.endSession(ctx, sb); err != nil {
			return err
		}
	}
	return s.setSession(ctx, sb, o.session, o.Env)
}

// setSession adds to what the sandbox has from its snapshot, if it started from one.
func (s *Server) setSession(ctx context.Context, sb *agentsv1.Sandbox, defaults build.Session, env map[string]string) error {
	own := map[string]string{"E2B_SANDBOX": "true", "E2B_SANDBOX_ID": sb.Name, "E2B_TEMPLATE_ID": identityOf(sb).TemplateID}
	_, err := s.reach.Agent(reach.RefTo(sb)).Container.SetSession(ctx, connect.NewRequest(&agentv1.SetSessionRequest{
		Env: labels.Merge(labels.Merge(defaults.Env, own), env), User: defaults.User, WorkingDir: defaults.WorkingDir, Merge: true,
		Id: string(sb.UID),
	}))
	if err != nil {
		return fmt.Errorf("handing over sandbox %q: %w", sb.Name, err)
	}
	return nil
}

// endSession leaves a sandbox its files, and no process but its container's command.
func (s *Server) endSession(ctx context.Context, sb *agentsv1.Sandbox) error {
	if _, err := s.reach.Agent(reach.RefTo(sb)).Container.EndSession(ctx, connect.NewRequest(&agentv1.EndSessionRequest{})); err != nil {
		return fmt.Errorf("ending the processes of sandbox %q: %w", sb.Name, err)
	}
	return nil
}
