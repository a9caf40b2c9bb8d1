package kubeproxy

import (
	"context"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/reply"
	"paddock.dev/paddock/internal/server/auth"
	"paddock.dev/paddock/internal/telemetry"
)

// verbTimeout ends the wait for a node that is down. It leaves room to save a very large sandbox.
const verbTimeout = 10 * time.Minute

func routeVerbs(mux *http.ServeMux, sandboxes *paddock.Client, reviewer *auth.Reviewer) {
	route(mux, reviewer, "pause", func(ctx context.Context, key client.ObjectKey, opts *agentsv1.SandboxPauseOptions) (any, error) {
		return opts, sandboxes.Pause(ctx, key)
	})
	route(mux, reviewer, "resume", func(ctx context.Context, key client.ObjectKey, opts *agentsv1.SandboxResumeOptions) (any, error) {
		_, err := sandboxes.Resume(ctx, key)
		return opts, err
	})
	route(mux, reviewer, "fork", func(ctx context.Context, key client.ObjectKey, opts *agentsv1.SandboxForkOptions) (any, error) {
		return sandboxes.Fork(ctx, key, *opts)
	})
	route(mux, reviewer, "snapshot", func(ctx context.Context, key client.ObjectKey, opts *agentsv1.SandboxSnapshotOptions) (any, error) {
		return sandboxes.Snapshot(ctx, key, *opts)
	})
}

// route serves POST sandboxes/NAME/verb, whose body is a T.
func route[T any, P interface {
	*T
	runtime.Object
}](mux *http.ServeMux, reviewer *auth.Reviewer, verb string, do func(context.Context, client.ObjectKey, P) (any, error)) {
	pattern := fmt.Sprintf("/apis/%s/namespaces/{namespace}/sandboxes/{name}/%s", agentsv1.GroupVersion, verb)
	mux.Handle(pattern, telemetry.Timed("sandboxes/"+verb, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		key := client.ObjectKey{Namespace: req.PathValue("namespace"), Name: req.PathValue("name")}
		opts := P(new(T))
		if err := admit(req, reviewer, verb, key); err != nil {
			WriteError(w, err)
			return
		}
		if err := decode(w, req, opts); err != nil {
			WriteError(w, err)
			return
		}
		ctx, cancel := context.WithTimeout(req.Context(), verbTimeout)
		defer cancel()
		result, err := do(ctx, key, opts)
		if err != nil {
			WriteError(w, err)
			return
		}
		reply.JSON(w, http.StatusCreated, result)
	})))
}

func admit(req *http.Request, reviewer *auth.Reviewer, verb string, key client.ObjectKey) error {
	_, err := reviewer.Check(req, auth.Action{
		Verb:        "create",
		Group:       agentsv1.GroupVersion.Group,
		Version:     agentsv1.GroupVersion.Version,
		Resource:    "sandboxes",
		Subresource: verb,
		Namespace:   key.Namespace,
		Name:        key.Name,
	})
	switch {
	case err != nil:
		return err
	case req.Method != http.MethodPost:
		return apierrors.NewMethodNotSupported(agentsv1.Resource("sandboxes/"+verb), req.Method)
	case req.URL.Query().Has("dryRun"):
		return apierrors.NewBadRequest(verb + " has no dry run")
	case len(validation.IsDNS1123Label(key.Namespace))+len(validation.IsDNS1123Subdomain(key.Name)) > 0:
		return apierrors.NewNotFound(agentsv1.Resource("sandboxes"), key.Name)
	}
	return nil
}
