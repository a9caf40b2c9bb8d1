package build

import (
	"context"
	"crypto/hmac"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	builds "paddock.dev/paddock/internal/controller/build"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/overload"
	"paddock.dev/paddock/internal/server/e2b/api"
	"paddock.dev/paddock/internal/server/reach"
)

const maxUploadBytes = 1 << 30

// signature opens the upload of one archive, for as long as the sandbox that holds it exists.
func (s *Service) signature(uploads *agentsv1.Sandbox, hash string) string {
	return s.Key.Digest("upload", string(uploads.UID)+"/"+hash)
}

func (s *Service) uploadLink(w http.ResponseWriter, r *http.Request, tenant string) error {
	name, hash := r.PathValue("template"), r.PathValue("hash")
	if !validName(name) || !validHash(hash) {
		return invalid("the path must hold a template's ID and a SHA-256 in hexadecimal")
	}
	waiting, err := builds.Unfinished(r.Context(), s.Live, tenant, name)
	if err != nil {
		return err
	} else if len(waiting) == 0 {
		return api.Errorf(http.StatusNotFound, "template %q has no build that waits for files", name)
	}
	uploads, err := s.ensureUploads(r.Context(), tenant, name, waiting)
	if err != nil {
		return fmt.Errorf("making room for uploads: %w", err)
	}
	link := url.URL{Scheme: "http", Host: r.Host, Path: r.URL.Path}
	link.RawQuery = url.Values{"namespace": {tenant}, "signature": {s.signature(uploads, hash)}}.Encode()
	if r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" {
		link.Scheme = "https"
	}
	return api.WriteJSON(w, http.StatusCreated, map[string]any{"present": false, "url": link.String()})
}

// ensureUploads makes the sandbox for a template's uploads, or gives it time for one more build. The
// waiting builds own it, so it also goes if they are deleted.
func (s *Service) ensureUploads(ctx context.Context, namespace, name string, waiting []metav1.PartialObjectMetadata) (*agentsv1.Sandbox, error) {
	key := client.ObjectKey{Namespace: namespace, Name: builds.UploadsName(name)}
	own := func(sb *agentsv1.Sandbox) error {
		sb.Labels, sb.OwnerReferences = labels.Merge(sb.Labels, labels.Set{paddockv1.BuildTemplateLabel: name}), nil
		for _, b := range waiting {
			sb.OwnerReferences = append(sb.OwnerReferences, builds.PartMeta(&paddockv1.TemplateBuild{ObjectMeta: b.ObjectMeta}).OwnerReferences...)
		}
		return paddock.KeepFor(builds.UploadsLifetime)(sb)
	}
	uploads, err := s.Sandboxes.Create(ctx, key, paddock.CreateOptions{Resources: paddock.BasePod().Containers[0].Resources, TTL: builds.UploadsLifetime}, own)
	if !apierrors.IsAlreadyExists(err) {
		return uploads, err
	}
	if uploads, err = s.Sandboxes.Get(ctx, key); err != nil {
		return nil, err
	}
	return s.Sandboxes.Update(ctx, uploads, own)
}

func (s *Service) upload(w http.ResponseWriter, r *http.Request) error {
	namespace, hash := r.URL.Query().Get("namespace"), r.PathValue("hash")
	refused := api.Errorf(http.StatusForbidden, "this upload URL is not valid, or its build has ended")
	if len(validation.IsDNS1123Label(namespace)) > 0 || !validHash(hash) {
		return refused
	}
	uploads, err := overload.Verify(r.Context(), func() (*agentsv1.Sandbox, error) {
		return kube.Find[agentsv1.Sandbox](r.Context(), s.Live, namespace, builds.UploadsName(r.PathValue("template")))
	})
	if err != nil {
		return err
	}
	if uploads == nil || !hmac.Equal([]byte(s.signature(uploads, hash)), []byte(r.URL.Query().Get("signature"))) {
		return refused
	}
	if err := overload.AdmitStream(r.Context(), overload.Namespace(namespace)); err != nil {
		return err
	}
	tooLarge := api.Errorf(http.StatusRequestEntityTooLarge, "the archive of one COPY may have %d MiB", maxUploadBytes>>20)
	if r.ContentLength > maxUploadBytes {
		return tooLarge
	}
	if _, err := s.Sandboxes.WaitReady(r.Context(), client.ObjectKeyFromObject(uploads), nil); err != nil {
		return err
	}
	err = s.Reach.Agent(reach.RefTo(uploads)).Upload(r.Context(), builds.UploadPath(hash), http.MaxBytesReader(w, r.Body, maxUploadBytes))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return tooLarge
	} else if err != nil {
		return fmt.Errorf("storing the archive: %w", err)
	}
	w.WriteHeader(http.StatusOK)
	return nil
}
