package e2b

import (
	"context"
	"net/http"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/server/e2b/api"
	"paddock.dev/paddock/internal/server/e2b/build"
	"paddock.dev/paddock/internal/server/e2b/traffic"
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
	if sb == nil || Spare(sb) {
		return notFound("sandbox", r.PathValue("id"))
	}
	if err := checkOwnerless(sb); err != nil {
		return err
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
	err = s.revise(r.Context(), sb, func() error {
		if paused(sb) {
			return api.Errorf(http.StatusConflict, "sandbox %q is paused, and so has no timeout: connect to it with one", sb.Name)
		}
		expireIn(sb, timeout)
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

func (s *Server) pause(w http.ResponseWriter, r *http.Request, sb *agentsv1.Sandbox) error {
	var req memoryOption
	if err := httpjson.Decode(w, r, &req); err != nil {
		return err
	}
	if paused(sb) {
		return api.Errorf(http.StatusConflict, "sandbox %q is already paused", sb.Name)
	}
	if isFalse(req.Memory) {
		if err := s.endSession(r.Context(), sb); err != nil {
			return err
		}
	}
	if err := s.verbs.Pause(r.Context(), client.ObjectKeyFromObject(sb)); err != nil {
		// The SDKs read 409 as "already paused", and this one runs on.
		if failure := api.ErrorOf(err); failure.Code == http.StatusConflict {
			return api.Errorf(http.StatusInternalServerError, "%s", failure.Message)
		}
		return err
	}
	return api.NoContent(w)
}

// resume is connect for older SDKs, which learn from 409 that there was nothing to do.
func (s *Server) resume(w http.ResponseWriter, r *http.Request, sb *agentsv1.Sandbox) error {
	if !paused(sb) {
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
	asleep := func() bool { return paused(sb) || sb.Obstacle() != nil }
	err = s.revise(r.Context(), sb, func() error {
		if !asleep() && time.Until(endOf(sb)) < timeout {
			expireIn(sb, timeout)
		}
		return nil
	})
	status := http.StatusOK
	if err == nil && asleep() {
		status, err = http.StatusCreated, s.wake(r.Context(), sb, timeout, isFalse(req.Memory))
	}
	if err != nil {
		return err
	}
	return api.WriteJSON(w, status, s.handleOf(r, sb))
}

func (s *Server) wake(ctx context.Context, sb *agentsv1.Sandbox, timeout time.Duration, diskOnly bool) (err error) {
	diskOnly = diskOnly || sb.Status.LastOperation != nil && sb.Status.LastOperation.AtExpiry && sb.Annotations[diskOnlyAnnotation] == "true"
	// A sandbox that was made with no end keeps none.
	mortal := sb.Spec.ShutdownTime != nil || paddockv1.Lease(sb) > 0
	if sb.Spec.ShutdownTime != nil {
		if err := s.edit(ctx, sb, func() { sb.Spec.ShutdownTime = nil }); err != nil {
			return err
		}
	}
	if sb, err = s.verbs.Resume(ctx, client.ObjectKeyFromObject(sb)); err != nil {
		return err
	}
	if diskOnly {
		if err := s.endSession(ctx, sb); err != nil {
			return err
		}
	}
	if !mortal {
		return nil
	}
	return s.edit(ctx, sb, func() { expireIn(sb, timeout) })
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
	// The timeout counts from the hand-over. Until then, this lease ends the children of a caller that has gone.
	forked, err := s.verbs.Fork(r.Context(), client.ObjectKeyFromObject(sb),
		agentsv1.SandboxForkOptions{Count: req.Count, TTLSeconds: int32(defaultTimeout.Seconds())})
	if err != nil {
		return err
	}
	results := make([]struct {
		Sandbox *handle    `json:"sandbox,omitempty"`
		Error   *api.Error `json:"error,omitempty"`
	}, len(forked.Children))
	var group sync.WaitGroup
	for i, child := range forked.Children {
		group.Go(func() {
			if child, err := s.handOverFork(r.Context(), sb, child.SandboxID, timeout); err != nil {
				results[i].Error = api.ErrorOf(err)
			} else {
				results[i].Sandbox = new(s.handleOf(r, child))
			}
		})
	}
	group.Wait()
	return api.WriteJSON(w, http.StatusCreated, results)
}

func (s *Server) handOverFork(ctx context.Context, source *agentsv1.Sandbox, name string, timeout time.Duration) (*agentsv1.Sandbox, error) {
	child := &agentsv1.Sandbox{}
	if err := s.cached.Get(ctx, client.ObjectKey{Namespace: source.Namespace, Name: name}, child); err != nil {
		return nil, err
	}
	err := s.edit(ctx, child, func() {
		metav1.SetMetaDataAnnotation(&child.ObjectMeta, traffic.StartedAnnotation, timestamp())
		for _, key := range inherited {
			if value, ok := source.Annotations[key]; ok {
				child.Annotations[key] = value
			}
		}
		expireIn(child, timeout)
	})
	if err == nil {
		err = s.setSession(ctx, child, build.Session{}, nil)
	}
	if err != nil {
		return nil, s.discard(ctx, child, err)
	}
	return child, nil
}
