package e2b

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/agent/wire"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/overload"
	"paddock.dev/paddock/internal/server/e2b/access"
	"paddock.dev/paddock/internal/server/e2b/api"
	"paddock.dev/paddock/internal/server/reach"
)

const (
	// claimNameIndex finds the claims of one name in every namespace.
	claimNameIndex = "e2b.name"

	// A volume's helper is a short-lived Sandbox that mounts it. Its agent serves the volume's content.
	volumeHelperLease = time.Minute
)

func (s *Server) routeVolumeContent() {
	for _, call := range []string{"GET dir", "POST dir", "GET file", "PUT file", "GET path", "PATCH path", "DELETE path"} {
		method, route, _ := strings.Cut(call, " ")
		s.routes.HandleKeyless(method+" /volumecontent/{id}/"+route, func(w http.ResponseWriter, r *http.Request) error {
			return s.content(w, r, route)
		})
	}
}

// volumeByToken returns the volume of the request's ID, in whichever namespace its token is for.
func (s *Server) volumeByToken(r *http.Request) (*corev1.PersistentVolumeClaim, error) {
	var claims corev1.PersistentVolumeClaimList
	if err := s.cached.List(r.Context(), &claims, client.MatchingFields{claimNameIndex: r.PathValue("id")}); err != nil {
		return nil, err
	}
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	for _, claim := range claims.Items {
		if isVolume(&claim) && s.key.Opens(token, access.Volume, &claim) {
			return &claim, nil
		}
	}
	return nil, api.Errorf(http.StatusUnauthorized, "the volume's token is wrong, or the volume has been deleted")
}

func (s *Server) content(w http.ResponseWriter, r *http.Request, route string) error {
	ctx := r.Context()
	claim, err := s.volumeByToken(r)
	if err != nil {
		return err
	}
	if err := overload.AdmitStream(ctx, overload.Namespace(claim.Namespace)); err != nil {
		return err
	}
	helper, err := s.ensureVolumeHelper(ctx, claim)
	if err != nil {
		return err
	}
	go func() {
		_ = wait.PollUntilContextCancel(ctx, volumeHelperLease/4, false, func(ctx context.Context) (bool, error) {
			_, _ = s.ensureVolumeHelper(ctx, claim) // If the lease runs out, the call fails.
			return false, nil
		})
	}()

	call := &http.Request{
		Method: r.Method, URL: &url.URL{Path: wire.VolumeDir + "/" + route, RawQuery: r.URL.RawQuery},
		Header: http.Header{}, Body: r.Body, ContentLength: r.ContentLength,
	}
	resp, err := s.reach.AgentTransport(reach.RefTo(helper)).RoundTrip(call.WithContext(ctx))
	if err != nil {
		return fmt.Errorf("calling the sandbox that mounts the volume: %w", err)
	}
	defer resp.Body.Close()
	kind := "application/json"
	if route == "file" && resp.StatusCode == http.StatusOK {
		kind = "application/octet-stream"
	}
	// The 404 of an agent that lacks these routes must not pass for a missing file.
	if resp.StatusCode != http.StatusNoContent && resp.Header.Get("Content-Type") != kind {
		return api.Errorf(http.StatusServiceUnavailable, "the volume's node has yet to be upgraded")
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Type", kind)
	w.WriteHeader(resp.StatusCode)
	if _, err := io.Copy(w, resp.Body); err != nil {
		panic(http.ErrAbortHandler) // The body has no length, so only a broken reply shows that it is short.
	}
	return nil
}

func volumeHelperKey(claim *corev1.PersistentVolumeClaim) client.ObjectKey {
	return client.ObjectKey{Namespace: claim.Namespace, Name: claim.Name + "-helper"}
}

// ensureVolumeHelper returns a volume's helper with at least half its lease left, and starts it if need be.
func (s *Server) ensureVolumeHelper(ctx context.Context, claim *corev1.PersistentVolumeClaim) (*agentsv1.Sandbox, error) {
	key := volumeHelperKey(claim)
	helper, err := kube.Find[agentsv1.Sandbox](ctx, s.cached, key.Namespace, key.Name)
	if err != nil {
		return nil, err
	}
	if helper != nil {
		if end := helper.Spec.ShutdownTime; end == nil || time.Until(end.Time) < volumeHelperLease/2 {
			helper, err = s.verbs.Update(ctx, helper, paddock.KeepFor(volumeHelperLease))
		}
		if !apierrors.IsNotFound(err) {
			return helper, err
		}
	}
	helper, err = s.verbs.Create(ctx, key, paddock.CreateOptions{Template: paddock.BaseTemplate, TTL: volumeHelperLease}, func(sb *agentsv1.Sandbox) error {
		sb.Labels[paddockv1.VolumeHelperLabel] = "true"
		addMount(sb, volumeMount{claim.Annotations[volumeAnnotation], wire.VolumeDir})
		return nil
	})
	if apierrors.IsAlreadyExists(err) {
		return s.verbs.WaitReady(ctx, key, nil)
	}
	return helper, err
}
