package build

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddock "paddock.dev/paddock/client"
	agentclient "paddock.dev/paddock/internal/agent/client"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/overload"
	"paddock.dev/paddock/internal/server/e2b/api"
	"paddock.dev/paddock/internal/server/reach"
)

// The SDK uploads a build's archives before it names the image. They wait in a depot: a sandbox of
// the tenant's, which every server can reach, which quotas count, and which expires by itself.
const (
	maxUploadBytes = 1 << 30
	depotDir       = "/tmp/"
)

func depotName(template string) string {
	sum := sha256.Sum256([]byte(template))
	return fmt.Sprintf("e2b-uploads-%x", sum[:8])
}

// signature opens the upload of one archive, for as long as the depot exists.
func (s *Service) signature(depot *agentsv1.Sandbox, hash string) string {
	return s.key.Digest("upload", string(depot.UID)+"/"+hash)
}

func (s *Service) uploadLink(w http.ResponseWriter, r *http.Request, tenant string) error {
	name, hash := r.PathValue("template"), r.PathValue("hash")
	if !validName(name) || !validHash(hash) {
		return invalid("the path must hold a template's ID and a SHA-256 in hexadecimal")
	}
	if busy, err := s.hasBuildUnderWay(r.Context(), tenant, name); err != nil {
		return err
	} else if !busy {
		return api.Errorf(http.StatusNotFound, "template %q has no build that waits for files", name)
	}
	depot, err := s.openDepot(r.Context(), tenant, name)
	if err != nil {
		return fmt.Errorf("making room for uploads: %w", err)
	}
	link := url.URL{Scheme: "http", Host: r.Host, Path: r.URL.Path}
	link.RawQuery = url.Values{"namespace": {tenant}, "signature": {s.signature(depot, hash)}}.Encode()
	if r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" {
		link.Scheme = "https"
	}
	return api.WriteJSON(w, http.StatusCreated, map[string]any{"present": false, "url": link.String()})
}

// openDepot makes a template's depot, or gives it time for one more build.
func (s *Service) openDepot(ctx context.Context, namespace, name string) (*agentsv1.Sandbox, error) {
	depot := &agentsv1.Sandbox{
		Namespace: namespace, Name: depotName(name),
		Labels: map[string]string{NameLabel: name},
	}
	depot.Spec.PodTemplate.Spec = paddock.BasePod()
	depot.Spec.Lifecycle = agentsv1.DeleteAt(time.Now().Add(startLimit + buildLimit))
	err := s.kube.Create(ctx, depot)
	if apierrors.IsAlreadyExists(err) {
		patch := encode(map[string]any{"spec": depot.Spec.Lifecycle})
		err = s.kube.Patch(ctx, depot, client.RawPatch(types.MergePatchType, []byte(patch)))
	}
	return depot, err
}

func (s *Service) upload(w http.ResponseWriter, r *http.Request) error {
	namespace, hash := r.URL.Query().Get("namespace"), r.PathValue("hash")
	refused := api.Errorf(http.StatusForbidden, "this upload URL is not valid, or its build has ended")
	if len(validation.IsDNS1123Label(namespace)) > 0 || !validHash(hash) {
		return refused
	}
	depot, err := overload.Verify(r.Context(), func() (*agentsv1.Sandbox, error) {
		return kube.Find[agentsv1.Sandbox](r.Context(), s.kube, namespace, depotName(r.PathValue("template")))
	})
	if err != nil {
		return err
	}
	if depot == nil || !hmac.Equal([]byte(s.signature(depot, hash)), []byte(r.URL.Query().Get("signature"))) {
		return refused
	}
	if err := overload.AdmitStream(r.Context(), overload.Namespace(namespace)); err != nil {
		return err
	}
	tooLarge := api.Errorf(http.StatusRequestEntityTooLarge, "the archive of one COPY may have %d MiB", maxUploadBytes>>20)
	if r.ContentLength > maxUploadBytes {
		return tooLarge
	}
	if _, err := paddock.New(s.kube).WaitReady(r.Context(), client.ObjectKeyFromObject(depot), nil); err != nil {
		return err
	}
	// Only a whole archive gets its name.
	err = execute(r.Context(), s.reach.Agent(reach.RefTo(depot)), agentclient.Command{
		Args:  []string{"sh", "-c", `cat >"$0.$$" && mv "$0.$$" "$0"`, depotDir + hash},
		Stdin: http.MaxBytesReader(w, r.Body, maxUploadBytes),
	})
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return tooLarge
	} else if err != nil {
		return fmt.Errorf("storing the archive: %w", err)
	}
	w.WriteHeader(http.StatusOK)
	return nil
}

// download streams an archive from its depot.
func (s *Service) download(ctx context.Context, r *record, hash string) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://agent/files?path="+depotDir+hash, nil)
	if err != nil {
		return nil, err
	}
	missing := errors.New("its files were not uploaded")
	resp, err := s.reach.AgentTransport(reach.Ref{Namespace: r.namespace(), Name: depotName(r.template())}).RoundTrip(req)
	switch {
	case errors.Is(err, reach.ErrNotFound):
		return nil, missing
	case err != nil:
		return nil, fmt.Errorf("fetching its files: %w", err)
	case resp.StatusCode != http.StatusOK:
		resp.Body.Close()
		return nil, missing
	}
	return resp.Body, nil
}
