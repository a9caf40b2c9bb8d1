package kubeproxy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/json"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/server/auth"
	"paddock.dev/paddock/internal/server/httpjson"
	"paddock.dev/paddock/internal/telemetry"
)

// verbTimeout ends the wait for a node that is down. It leaves room to save a very large sandbox.
const verbTimeout = 10 * time.Minute

// VerbPatterns match the subresources that Verbs serves.
func VerbPatterns() (patterns []string) {
	for _, verb := range []string{"pause", "resume", "fork", "snapshot", "history", "checkpoint", "rollback", "diff"} {
		patterns = append(patterns, verbPattern(verb))
	}
	return patterns
}

func verbPattern(verb string) string {
	return fmt.Sprintf("/apis/%s/namespaces/{namespace}/sandboxes/{name}/%s", agentsv1.GroupVersion, verb)
}

// Verbs carries out the sandbox verbs for the callers that reviewer allows.
func Verbs(sandboxes *paddock.Client, reviewer *auth.Reviewer) http.Handler {
	mux := http.NewServeMux()
	route(mux, reviewer, "pause", func(ctx context.Context, c call, opts *agentsv1.SandboxPauseOptions) (any, error) {
		return opts, sandboxes.Pause(ctx, c.key, paddock.When(opts.FilesOnly, paddock.FilesOnly))
	})
	route(mux, reviewer, "resume", func(ctx context.Context, c call, opts *agentsv1.SandboxResumeOptions) (any, error) {
		_, err := sandboxes.Resume(ctx, c.key, paddock.When(opts.FilesOnly, paddock.FilesOnly))
		return opts, err
	})
	route(mux, reviewer, "fork", func(ctx context.Context, c call, opts *agentsv1.SandboxForkOptions) (any, error) {
		fork := paddock.ForkOptions{Count: opts.Count, Lease: time.Duration(opts.TTLSeconds) * time.Second, OnExpiry: paddockv1.ForkExpiryShutdownTime, At: opts.At}
		if opts.PauseAtExpiry {
			fork.OnExpiry = paddockv1.ForkExpiryPause
		}
		if fork.Lease > paddockv1.MaxForkLease { // agent-sandbox's clients expect a longer lease to be capped.
			fork.Lease = paddockv1.MaxForkLease
			c.header.Add("Warning", fmt.Sprintf(`299 - "ttlSeconds is over the maximum, so each child's lease is %s"`, fork.Lease))
		}
		children, err := sandboxes.Fork(ctx, c.key, fork)
		return &agentsv1.SandboxForkResult{APIVersion: agentsv1.GroupVersion.String(), Kind: "SandboxForkResult", Children: children}, err
	})
	route(mux, reviewer, "snapshot", func(ctx context.Context, c call, opts *agentsv1.SandboxSnapshotOptions) (any, error) {
		snap, err := sandboxes.Snapshot(ctx, c.key, paddock.SnapshotOptions{Name: opts.Name, At: opts.At, FilesOnly: opts.FilesOnly})
		if err != nil {
			return nil, err
		}
		return &agentsv1.SandboxSnapshotResult{
			APIVersion: agentsv1.GroupVersion.String(), Kind: "SandboxSnapshotResult",
			SnapshotID: snap.Name, Name: opts.Name, NodeName: snap.Spec.Source.NodeName,
			CreationTimestamp: ptr.Deref(snap.Status.CapturedAt, snap.CreationTimestamp),
		}, nil
	})
	routeHistory(mux, sandboxes, reviewer)
	return mux
}

func routeHistory(mux *http.ServeMux, sandboxes *paddock.Client, reviewer *auth.Reviewer) {
	route(mux, reviewer, "history", func(ctx context.Context, c call, _ *agentsv1.SandboxHistoryOptions) (any, error) {
		return sandboxes.History(ctx, c.key)
	})
	route(mux, reviewer, "checkpoint", func(ctx context.Context, c call, _ *agentsv1.SandboxCheckpointOptions) (any, error) {
		taken, err := sandboxes.Checkpoint(ctx, c.key)
		return &agentsv1.SandboxCheckpointResult{APIVersion: agentsv1.GroupVersion.String(), Kind: "SandboxCheckpointResult", Checkpoint: taken}, err
	})
	route(mux, reviewer, "rollback", func(ctx context.Context, c call, opts *agentsv1.SandboxRollbackOptions) (any, error) {
		_, err := sandboxes.Rollback(ctx, c.key, paddock.RollbackOptions{To: opts.To, FilesOnly: opts.FilesOnly})
		return opts, err
	})
	route(mux, reviewer, "diff", func(ctx context.Context, c call, opts *agentsv1.SandboxDiffOptions) (any, error) {
		if opts.ToSandbox != "" {
			if err := admit(c.request, reviewer, "diff", client.ObjectKey{Namespace: c.key.Namespace, Name: opts.ToSandbox}); err != nil {
				return nil, err
			}
		}
		return sandboxes.Diff(ctx, c.key, *opts)
	})
}

// call is a request for a verb, with the headers of its reply.
type call struct {
	key     client.ObjectKey
	request *http.Request
	header  http.Header
}

// route serves POST sandboxes/NAME/verb, whose body is a T.
func route[T any, P interface {
	*T
	runtime.Object
}](mux *http.ServeMux, reviewer *auth.Reviewer, verb string, do func(context.Context, call, P) (any, error)) {
	mux.Handle(verbPattern(verb), telemetry.Timed("sandboxes/"+verb, httpjson.Handler(func(w http.ResponseWriter, req *http.Request) error {
		key := client.ObjectKey{Namespace: req.PathValue("namespace"), Name: req.PathValue("name")}
		opts := P(new(T))
		if err := admit(req, reviewer, verb, key); err != nil {
			return err
		}
		if err := decode(w, req, opts); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(req.Context(), verbTimeout)
		defer cancel()
		result, err := do(ctx, call{key, req, w.Header()}, opts)
		if err != nil {
			return err
		}
		httpjson.Write(w, http.StatusCreated, result)
		return nil
	})))
}

func admit(req *http.Request, reviewer *auth.Reviewer, verb string, key client.ObjectKey) error {
	_, err := reviewer.Check(req, auth.SandboxSubresource(key, verb))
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

const maxBody = 16 << 10

// strict reads YAML, and so JSON too. It refuses unknown and repeated fields.
var strict = json.NewSerializerWithOptions(json.DefaultMetaFactory, kube.Scheme, kube.Scheme, json.SerializerOptions{Yaml: true, Strict: true})

// decode reads a verb's options and sets their kind. The body may leave that out, or be empty.
func decode(w http.ResponseWriter, req *http.Request, opts runtime.Object) error {
	want, err := apiutil.GVKForObject(opts, kube.Scheme)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, req.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("the limit is %d bytes", maxBody))
	}
	if err != nil {
		return apierrors.NewBadRequest("reading the body: " + err.Error())
	}
	if len(bytes.TrimSpace(body)) > 0 {
		_, got, err := strict.Decode(body, &want, opts)
		if err == nil && *got != want {
			err = fmt.Errorf("it is a %s of %s", got.Kind, got.GroupVersion())
		}
		if err != nil {
			return apierrors.NewBadRequest(fmt.Sprintf("the body is not a valid %s: %v", want.Kind, err))
		}
	}
	opts.GetObjectKind().SetGroupVersionKind(want)
	return nil
}
