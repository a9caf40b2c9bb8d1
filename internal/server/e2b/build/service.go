// Package build serves E2B's template API. It stores each build as a TemplateBuild, which a
// controller runs, and each tag as a SandboxTemplate.
package build

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	builds "paddock.dev/paddock/internal/controller/build"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/server/e2b/access"
	"paddock.dev/paddock/internal/server/e2b/api"
	"paddock.dev/paddock/internal/server/httpjson"
	"paddock.dev/paddock/internal/server/reach"
	"paddock.dev/paddock/internal/template/tag"
)

// Service serves the routes for templates.
type Service struct {
	// Live has no cache. Cached is the manager's client, whose later reads see what was written here.
	Live, Cached client.Client
	Sandboxes    *paddock.Client
	Reach        *reach.Client
	Key          access.Key
}

// Route adds every route for templates but DELETE /templates/{id}, which is left to call Delete.
func (s *Service) Route(routes *api.Routes) {
	routes.Handle("POST /v3/templates", s.create)
	routes.Handle("POST /v2/templates/{template}/builds/{build}", s.trigger)
	routes.Handle("GET /templates/{template}/builds/{build}/status", s.status)
	routes.Handle("GET /templates/{template}/files/{hash}", s.uploadLink)
	routes.HandleKeyless("PUT /templates/{template}/files/{hash}", s.upload)
	routes.Handle("POST /templates/tags", s.assignTags)
	routes.Handle("DELETE /templates/tags", s.removeTags)
	// A ServeMux refuses to choose between aliases/{name} and {name}/tags.
	routes.Handle("GET /templates/{template}/{part}", func(w http.ResponseWriter, r *http.Request, tenant string) error {
		switch template, part := r.PathValue("template"), r.PathValue("part"); {
		case template == "aliases":
			return s.alias(w, r, tenant, part)
		case part == "tags":
			return s.listTags(w, r, tenant, template)
		}
		return api.Errorf(http.StatusNotFound, "Paddock has no route GET %.200s", r.URL.Path)
	})
}

func (s *Service) create(w http.ResponseWriter, r *http.Request, tenant string) error {
	var req createRequest
	if err := httpjson.Decode(w, r, &req); err != nil {
		return err
	}
	spec, err := req.parse(tenant)
	if err != nil {
		return err
	}
	for _, name := range spec.Tags {
		if _, err := tag.Find(r.Context(), s.Live, tenant, tag.Ref{Name: spec.Template, Tag: name}); err != nil {
			return err
		}
	}
	b := &paddockv1.TemplateBuild{Namespace: tenant, Name: uuid.NewString(), Spec: spec}
	if err := s.Live.Create(r.Context(), b); err != nil {
		return err
	}
	names := []string{spec.Template}
	return api.WriteJSON(w, http.StatusAccepted, map[string]any{
		"templateID": spec.Template, "buildID": b.Name, "tags": spec.Tags, "names": names, "aliases": names, "public": false,
	})
}

func (s *Service) trigger(w http.ResponseWriter, r *http.Request, tenant string) error {
	b, err := s.load(r, tenant)
	if err != nil {
		return err
	}
	if b.Spec.Recipe != nil || b.Finished() {
		return api.Errorf(http.StatusConflict, "build %q has been started before", b.Name)
	}
	var req recipe
	if err := httpjson.Decode(w, r, &req); err != nil {
		return err
	}
	parsed, hidden, err := req.parse()
	if err != nil {
		// The SDK never tries a build twice, so it can go, and its uploads with it.
		return errors.Join(err, client.IgnoreNotFound(s.Live.Delete(r.Context(), b)))
	}
	name := builds.PartMeta(b).Name
	if hidden.dockerConfig != nil {
		parsed.ImagePullSecret = name // It outlasts the build, for other nodes to pull the image with.
		err = s.applySecret(r.Context(), b, name, corev1.SecretTypeDockerConfigJson, map[string][]byte{corev1.DockerConfigJsonKey: hidden.dockerConfig})
	}
	if err == nil && len(hidden.env) > 0 {
		err = s.applySecret(r.Context(), b, name+builds.EnvSecretSuffix, builds.EnvSecretType, hidden.env)
	}
	if err != nil {
		return err
	}
	patch := client.MergeFrom(b.DeepCopy())
	b.Spec.Recipe = parsed
	if err := s.Live.Patch(r.Context(), b, patch); err != nil {
		return err
	}
	w.WriteHeader(http.StatusAccepted)
	return nil
}

// applySecret replaces what an earlier attempt to start the build may have left.
func (s *Service) applySecret(ctx context.Context, b *paddockv1.TemplateBuild, name string, kind corev1.SecretType, data map[string][]byte) error {
	secret := &corev1.Secret{ObjectMeta: builds.PartMeta(b), Type: kind, Data: data}
	secret.Name = name
	err := s.Live.Create(ctx, secret)
	if apierrors.IsAlreadyExists(err) {
		err = s.Live.Patch(ctx, secret, client.Merge)
	}
	return err
}

// sdkStatus has the SDK's word for each phase.
var sdkStatus = map[paddockv1.BuildPhase]string{paddockv1.BuildRunning: "building", paddockv1.BuildSucceeded: "ready", paddockv1.BuildFailed: "error"}

func (s *Service) status(w http.ResponseWriter, r *http.Request, tenant string) error {
	offset, err := strconv.ParseUint(cmp.Or(r.URL.Query().Get("logsOffset"), "0"), 10, 31)
	if err != nil {
		return invalid("logsOffset must be a whole number")
	}
	b, err := s.load(r, tenant)
	if err != nil {
		return err
	}
	notYetSeen := "waiting"
	if b.Spec.Recipe != nil {
		notYetSeen = sdkStatus[paddockv1.BuildRunning]
	}
	reply := map[string]any{
		"templateID": b.Spec.Template, "buildID": b.Name, "status": cmp.Or(sdkStatus[b.Status.Phase], notYetSeen), "logs": []string{},
		"logEntries": append([]paddockv1.BuildLogEntry{}, b.Status.Log[min(int(offset), len(b.Status.Log)):]...),
	}
	if outcome := meta.FindStatusCondition(b.Status.Conditions, paddockv1.BuildConditionSucceeded); outcome != nil && outcome.Status == metav1.ConditionFalse {
		reply["reason"] = struct {
			Message string `json:"message"`
			Step    string `json:"step,omitempty"`
		}{outcome.Message, b.Status.Step}
	}
	return api.WriteJSON(w, http.StatusOK, reply)
}

// load returns the build that a request's path names.
func (s *Service) load(r *http.Request, tenant string) (b *paddockv1.TemplateBuild, err error) {
	id := r.PathValue("build")
	if len(validation.IsDNS1123Label(id)) == 0 {
		b, err = kube.Find[paddockv1.TemplateBuild](r.Context(), s.Live, tenant, id)
	}
	if err == nil && (b == nil || b.Spec.Template != r.PathValue("template")) {
		err = api.Errorf(http.StatusNotFound, "build %.100q was not found", id)
	}
	return b, err
}
