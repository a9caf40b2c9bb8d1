package build

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/server/e2b/access"
	"paddock.dev/paddock/internal/server/e2b/api"
	"paddock.dev/paddock/internal/server/httpjson"
	"paddock.dev/paddock/internal/server/reach"
)

// sweepInterval is how often each server looks for what dead servers and ended sandboxes have left.
const sweepInterval = 20 * time.Second

var errServerStopped = errors.New("the server stopped during the build: build again")

// Service runs builds and serves the routes for templates. It is a manager's Runnable.
type Service struct {
	kube client.WithWatch
	// templates is the manager's client, whose later reads then see what was written here.
	templates client.Client
	reach     *reach.Client
	key       access.Key
	// jobs hands builds to Start, which owns their goroutines.
	jobs chan func(context.Context)
}

// Setup adds a Service to mgr, and every route for templates but DELETE /templates/{id}, which is
// left to call Delete. live must come from kube.NewClient: no cache may hold every ConfigMap.
func Setup(mgr manager.Manager, live client.WithWatch, sandboxes *reach.Client, key access.Key, routes *api.Routes) (*Service, error) {
	s := &Service{kube: live, templates: mgr.GetClient(), reach: sandboxes, key: key, jobs: make(chan func(context.Context))}
	s.route(routes)
	return s, mgr.Add(s)
}

func (s *Service) route(routes *api.Routes) {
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

// NeedLeaderElection is false, since a build runs on the server that was asked for it.
func (*Service) NeedLeaderElection() bool { return false }

// Start runs builds and clears up after them until ctx ends. Builds then fail, and say why.
func (s *Service) Start(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	builds, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stop(errServerStopped)
	running.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) { s.sweep(ctx, "") }, sweepInterval)
	})
	for {
		select {
		case job := <-s.jobs:
			running.Go(func() { job(builds) })
		case <-ctx.Done():
			return nil
		}
	}
}

func (s *Service) create(w http.ResponseWriter, r *http.Request, tenant string) error {
	var req createRequest
	if err := httpjson.Decode(w, r, &req); err != nil {
		return err
	}
	name, first, err := req.parse(tenant)
	if err != nil {
		return err
	}
	for _, tag := range first.Tags {
		if _, err := s.findTag(r.Context(), tenant, ref{name, tag}); err != nil {
			return err
		}
	}
	id := uuid.NewString()
	first.Updated = time.Now()
	stored := &corev1.ConfigMap{ObjectMeta: partOf(tenant, name, id)}
	stored.Annotations = map[string]string{stateAnnotation: encode(first)}
	if err := s.kube.Create(r.Context(), stored); err != nil {
		return err
	}
	return api.WriteJSON(w, http.StatusAccepted, map[string]any{
		"templateID": name, "buildID": id, "tags": first.Tags, "names": []string{name}, "aliases": []string{name}, "public": false,
	})
}

func (s *Service) trigger(w http.ResponseWriter, r *http.Request, tenant string) error {
	rec, _, err := s.load(r, tenant)
	if err != nil {
		return err
	}
	if rec.Phase != waiting {
		return api.Errorf(http.StatusConflict, "build %q has been started before", rec.id())
	}
	var how recipe
	if err := httpjson.Decode(w, r, &how); err != nil {
		return err
	}
	if err := how.normalise(); err != nil {
		// The SDK never tries a build twice, so its uploads can go.
		rec.Phase, rec.Reason = failed, &reason{Message: err.Error()}
		if rec.save(r.Context(), s.kube, "") == nil {
			s.sweep(r.Context(), tenant)
		}
		return err
	}
	rec.Phase = building
	if err := rec.save(r.Context(), s.kube, ""); err != nil {
		return err
	}
	select {
	case s.jobs <- func(ctx context.Context) { s.run(ctx, rec, how) }:
		w.WriteHeader(http.StatusAccepted)
		return nil
	case <-r.Context().Done():
		return r.Context().Err()
	}
}

func (s *Service) status(w http.ResponseWriter, r *http.Request, tenant string) error {
	offset, err := strconv.ParseUint(cmp.Or(r.URL.Query().Get("logsOffset"), "0"), 10, 31)
	if err != nil {
		return invalid("logsOffset must be a whole number")
	}
	rec, log, err := s.load(r, tenant)
	if err != nil {
		return err
	}
	return api.WriteJSON(w, http.StatusOK, struct {
		TemplateID string            `json:"templateID"`
		BuildID    string            `json:"buildID"`
		Status     phase             `json:"status"`
		Reason     *reason           `json:"reason,omitempty"`
		LogEntries []json.RawMessage `json:"logEntries"`
		Logs       []string          `json:"logs"`
	}{rec.template(), rec.id(), rec.Phase, rec.Reason, entriesFrom(log, int(offset)), []string{}})
}

// load returns the build that a request's path names, and its log.
func (s *Service) load(r *http.Request, tenant string) (*record, string, error) {
	id := r.PathValue("build")
	missing := api.Errorf(http.StatusNotFound, "build %.100q was not found", id)
	if uuid.Validate(id) != nil {
		return nil, "", missing
	}
	stored, err := kube.Find[corev1.ConfigMap](r.Context(), s.kube, tenant, objectPrefix+id)
	if err != nil {
		return nil, "", err
	}
	if stored == nil || stored.Labels[NameLabel] != r.PathValue("template") {
		return nil, "", missing
	}
	rec, err := recordOf(stored.ObjectMeta)
	return rec, stored.Data[logKey], err
}

// report logs a failure that a later sweep makes good. Losing a race with another server is none.
func report(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		ctrllog.FromContext(ctx).Error(err, "Clearing up after template builds")
	}
}
