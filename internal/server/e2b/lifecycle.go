package e2b

import (
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/server/e2b/api"
	"paddock.dev/paddock/internal/server/httpjson"
)

const (
	maxForks           = 20
	defaultForkTimeout = 15 * time.Second
)

func (s *Server) kill(w http.ResponseWriter, r *http.Request, tenant string) error {
	sb, err := kube.Find[agentsv1.Sandbox](r.Context(), s.cached, tenant, r.PathValue("id"))
	if err != nil {
		return err
	}
	if sb == nil || paddock.IsInternal(sb) {
		return notFound("sandbox", r.PathValue("id"))
	}
	if err := s.verbs.Delete(r.Context(), client.ObjectKeyFromObject(sb)); err != nil {
		return err
	}
	return api.NoContent(w)
}

func (s *Server) setTimeout(w http.ResponseWriter, r *http.Request, sb *agentsv1.Sandbox) error {
	var req struct {
		Timeout *int64 `json:"timeout"`
	}
	if err := httpjson.Decode(w, r, &req); err != nil {
		return err
	}
	timeout, err := timeoutOf(req.Timeout, 0)
	switch {
	case err != nil:
		return err
	case req.Timeout == nil:
		return api.Errorf(http.StatusBadRequest, "timeout is missing")
	}
	_, err = s.verbs.Update(r.Context(), sb, func(sb *agentsv1.Sandbox) error {
		if sb.Suspended() {
			return api.Errorf(http.StatusConflict, "sandbox %q is paused, and so has no timeout: connect to it with one", sb.Name)
		}
		leaseFor(max(timeout, defaultTimeout)).Apply(sb)
		sb.Spec.Lifecycle = agentsv1.DeleteAt(time.Now().Add(timeout))
		return checkOwnerless(sb)
	})
	if err != nil {
		return err
	}
	return api.NoContent(w)
}

// memoryOption is false to keep only the files.
type memoryOption struct {
	Memory *bool `json:"memory"`
}

// apply asks for the processes in the pending snapshot of sb to end when it is restored. To end them
// before the pause would cost a sandbox its processes even if the pause then failed.
func (o memoryOption) apply(sb *agentsv1.Sandbox) {
	if pending := paddockv1.PendingSnapshot(sb); isFalse(o.Memory) && pending != "" {
		metav1.SetMetaDataAnnotation(&sb.ObjectMeta, paddockv1.EndProcessesAnnotation, pending)
	}
}

func (s *Server) pause(w http.ResponseWriter, r *http.Request, sb *agentsv1.Sandbox) error {
	var req memoryOption
	if err := httpjson.Decode(w, r, &req); err != nil {
		return err
	}
	key := client.ObjectKeyFromObject(sb)
	var before agentsv1.Sandbox
	err := s.verbs.Pause(r.Context(), key, func(sb *agentsv1.Sandbox) error {
		if before = *sb; !sb.Suspended() {
			req.apply(sb)
		}
		return nil
	})
	switch {
	case err == nil && !before.Suspended():
		return api.NoContent(w)
	case err == nil:
		return api.Errorf(http.StatusConflict, "sandbox %q is already paused", key.Name)
	case !apierrors.IsConflict(err):
		return err
	}
	current, readErr := kube.Find[agentsv1.Sandbox](r.Context(), s.live, key.Namespace, key.Name)
	switch {
	case readErr != nil:
		return readErr
	case current == nil || !alive(current):
		return notFound("sandbox", key.Name)
	case current.Suspended(), before.Status.PodUID != "" && before.Status.PodUID == current.Status.PodUID:
		return err // Another caller has paused or resumed it.
	}
	// The SDKs read 409 as "already paused", and this one cannot be.
	return api.Errorf(http.StatusBadRequest, "%s", err)
}

// resume is connect for older SDKs, which learn from 409 that there was nothing to do.
func (s *Server) resume(w http.ResponseWriter, r *http.Request, sb *agentsv1.Sandbox) error {
	if !sb.Suspended() {
		return api.Errorf(http.StatusConflict, "sandbox %q is already running", sb.Name)
	}
	return s.connect(w, r, sb)
}

func (s *Server) connect(w http.ResponseWriter, r *http.Request, sb *agentsv1.Sandbox) error {
	var req struct {
		memoryOption
		Timeout   *int64 `json:"timeout"`
		AutoPause bool   `json:"autoPause"`
	}
	if err := httpjson.Decode(w, r, &req); err != nil {
		return err
	}
	if req.AutoPause && !paddockv1.PausesAtExpiry(sb) {
		return api.Unsupported("turning on autoPause after a sandbox is created")
	}
	timeout, err := timeoutOf(req.Timeout, defaultTimeout)
	if err != nil {
		return err
	}
	// A resume also tries a failed restore again.
	needsResume := func(sb *agentsv1.Sandbox) bool { return sb.Suspended() || sb.Obstacle() != nil }
	keep, status := paddock.KeepFor(timeout), http.StatusOK
	if !needsResume(sb) {
		sb, err = s.verbs.Update(r.Context(), sb, keep)
	}
	if err == nil && needsResume(sb) {
		status = http.StatusCreated
		sb, err = s.verbs.Resume(r.Context(), client.ObjectKeyFromObject(sb), func(sb *agentsv1.Sandbox) error {
			if req.apply(sb); sb.Suspended() && paddockv1.Lease(sb) > 0 {
				leaseFor(timeout).Apply(sb)
			}
			return keep(sb)
		})
	}
	if err != nil {
		return err
	}
	return api.WriteJSON(w, status, s.handleOf(r, sb))
}

func (s *Server) fork(w http.ResponseWriter, r *http.Request, sb *agentsv1.Sandbox) error {
	req := struct {
		Count   int32  `json:"count"`
		Timeout *int64 `json:"timeout"`
	}{Count: 1}
	if err := httpjson.Decode(w, r, &req); err != nil {
		return err
	}
	if req.Count < 1 || req.Count > maxForks {
		return api.Errorf(http.StatusBadRequest, "count must be from 1 to %d, but is %d", maxForks, req.Count)
	}
	timeout, err := timeoutOf(req.Timeout, defaultForkTimeout)
	if err != nil {
		return err
	}
	lease := leaseFor(min(timeout, paddockv1.MaxForkLease))
	children, err := s.verbs.Fork(r.Context(), client.ObjectKeyFromObject(sb),
		paddock.ForkOptions{Count: req.Count, Lease: lease.Duration, FirstLease: lease.First, OnExpiry: paddockv1.ForkExpiryInherit})
	if err != nil {
		return err
	}
	results := make([]struct {
		Sandbox *handle    `json:"sandbox,omitempty"`
		Error   *api.Error `json:"error,omitempty"`
	}, len(children))
	for i, forked := range children {
		child, err := s.verbs.Get(r.Context(), client.ObjectKey{Namespace: sb.Namespace, Name: forked.SandboxID})
		if err == nil && timeout > paddockv1.MaxForkLease { // A key may extend a lease, but a fork may not ask for this much.
			child, err = s.verbs.Update(r.Context(), child, paddock.KeepFor(timeout))
		}
		if err != nil {
			results[i].Error = api.ErrorOf(err)
		} else {
			results[i].Sandbox = new(s.handleOf(r, child))
		}
	}
	return api.WriteJSON(w, http.StatusCreated, results)
}
