package e2b

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"connectrpc.com/connect"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/agent/gen/agentv1"
	"paddock.dev/paddock/internal/server/e2b/access"
	"paddock.dev/paddock/internal/server/e2b/api"
	"paddock.dev/paddock/internal/server/e2b/egress"
	"paddock.dev/paddock/internal/server/httpjson"
	"paddock.dev/paddock/internal/server/reach"
	"paddock.dev/paddock/internal/template"
	"paddock.dev/paddock/internal/template/tag"
)

// baseUser runs the commands that name none, in a sandbox of the base template.
const baseUser = "user"

func (s *Server) create(w http.ResponseWriter, r *http.Request, tenant string) error {
	ctx, idempotencyKey := r.Context(), r.Header.Get("Idempotency-Key")
	req := &createRequest{}
	if err := httpjson.Decode(w, r, req); err != nil {
		return err
	}
	req.TemplateID = cmp.Or(req.TemplateID, "base")
	if req.Network.Public == nil { // As on E2B, where it is the project's default.
		req.Network.Public = new(s.traffic.AllowsPublic(ctx, tenant))
	}
	opts, err := req.options()
	if err != nil {
		return err
	}
	if idempotencyKey != "" {
		ctx = context.WithoutCancel(ctx) // A retry may be waiting for this very sandbox.
		encoded, _ := json.Marshal(req)  // It came from JSON.
		opts.Annotations[paddockv1.E2BRequestAnnotation] = s.key.Digest("request", string(encoded))
	}
	ctx, cancel := context.WithTimeout(ctx, verbTimeout)
	defer cancel()

	key := client.ObjectKey{Namespace: tenant, Name: access.Name(tenant, cmp.Or(idempotencyKey, rand.Text()))}
	sb, err := s.start(ctx, key, req, opts)
	if apierrors.IsAlreadyExists(err) && idempotencyKey != "" {
		sb, err = s.replay(ctx, key, req, opts.Annotations[paddockv1.E2BRequestAnnotation])
	}
	if err != nil {
		return err
	}
	return api.WriteJSON(w, http.StatusCreated, s.handleOf(r, sb))
}

// start returns a sandbox that is ready for its caller. It has the name in key, unless it is from a pool.
func (s *Server) start(ctx context.Context, key client.ObjectKey, req *createRequest, opts paddock.CreateOptions) (*agentsv1.Sandbox, error) {
	needsPolicy, err := s.chooseSource(ctx, key.Namespace, req.TemplateID, &opts)
	if err != nil {
		return nil, err
	}
	// Rules must be in force before the first packet, and the other two need the name.
	asked := key
	if req.rules().Open() && !req.Network.public() && opts.Annotations[paddockv1.E2BRequestAnnotation] == "" {
		asked.Name = ""
	}
	sb, err := s.verbs.Create(ctx, asked, opts, func(sb *agentsv1.Sandbox) error {
		sb.Name = key.Name
		switch err := s.mount(ctx, sb, req.VolumeMounts); {
		case err != nil:
			return err
		case !req.rules().Open():
			return egress.Apply(ctx, s.cached, sb, req.rules())
		case needsPolicy:
			return egress.Isolate(ctx, s.cached, sb)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if sb.Name != key.Name && sb.Labels[agentsv1.SandboxTemplateRefHashLabel] == "" {
		// In its pool it had the namespace's defaults, which the caller's first command must not get.
		err = s.awaitNode(ctx, sb, func(pod *corev1.Pod) (bool, error) {
			return pod.Labels[agentsv1.SandboxTemplateRefHashLabel] == "", nil
		})
	}
	if err == nil {
		err = s.setSession(ctx, sb, req)
	}
	if err != nil { // Nobody knows its ID.
		return nil, errors.Join(err, client.IgnoreNotFound(s.live.Delete(context.WithoutCancel(ctx), sb, client.Preconditions{UID: &sb.UID})))
	}
	return sb, nil
}

// chooseSource sets the template or the snapshot that id stands for. needsPolicy is true for a built
// template that has no NetworkPolicy of its own.
func (s *Server) chooseSource(ctx context.Context, tenant, id string, opts *paddock.CreateOptions) (needsPolicy bool, _ error) {
	if template.IsBase(id) {
		opts.Template = paddock.BaseTemplate
		return false, nil
	}
	if t, err := tag.Resolve(ctx, s.cached, tenant, id); err == nil {
		opts.Template = t.Name
		return t.Labels[paddockv1.BuildTemplateLabel] != "" && !template.Managed(t), nil
	} else if !apierrors.IsNotFound(err) {
		return false, err
	}
	snapshots, err := s.snapshotsCalled(ctx, tenant, id)
	if len(snapshots) == 0 {
		return false, cmp.Or(err, notFound("template or snapshot", id))
	}
	opts.Snapshot = snapshots[0].Name
	return false, nil
}

// replay returns the sandbox that an earlier request with the same Idempotency-Key made, or is making.
func (s *Server) replay(ctx context.Context, key client.ObjectKey, req *createRequest, digest string) (*agentsv1.Sandbox, error) {
	sb := &agentsv1.Sandbox{}
	switch err := s.live.Get(ctx, key, sb); {
	case err != nil:
		return nil, err
	case sb.Annotations[paddockv1.E2BRequestAnnotation] != digest:
		return nil, api.Errorf(http.StatusConflict, "this Idempotency-Key was used for a different request, which made sandbox %q", sb.Name)
	case sb.Suspended():
		return sb, nil
	}
	sb, err := s.verbs.WaitReady(ctx, key, nil)
	if err != nil {
		return nil, err
	}
	return sb, s.setSession(ctx, sb, req)
}

// setSession gives a sandbox's agent the request's variables, which are stored nowhere else. It keeps
// the user, directory and variables that the sandbox has from a snapshot or a built template.
func (s *Server) setSession(ctx context.Context, sb *agentsv1.Sandbox, req *createRequest) error {
	own := map[string]string{"E2B_SANDBOX": "true", paddockv1.E2BSandboxIDVariable: sb.Name, "E2B_TEMPLATE_ID": req.TemplateID}
	session := &agentv1.SetSessionRequest{Id: string(sb.UID), Env: labels.Merge(own, req.Env), Merge: true}
	if template.IsBase(req.TemplateID) {
		session.User = baseUser
	}
	if _, err := s.reach.Agent(reach.RefTo(sb)).Container.SetSession(ctx, connect.NewRequest(session)); err != nil {
		return fmt.Errorf("setting the variables of sandbox %q: %w", sb.Name, err)
	}
	return nil
}
