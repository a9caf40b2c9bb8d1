package console

import (
	"maps"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/agent/gen/filesystempb"
	"paddock.dev/paddock/internal/server/auth"
	"paddock.dev/paddock/internal/server/httpjson"
	"paddock.dev/paddock/internal/server/reach"
)

// The agent's routes for files.
const (
	listPath  = filesystempb.FilesystemListDirProcedure
	filesPath = "/files"
)

// exec passes a terminal's WebSocket to pods/exec, once the sandbox runs in a Pod of its own. The
// caller is checked first, since that wait can wake the sandbox.
func (c *Console) exec(w http.ResponseWriter, req *http.Request) error {
	key := keyOf(req)
	right := auth.Action{Verb: "create", Version: "v1", Resource: "pods", Subresource: "exec", Namespace: key.Namespace, Name: key.Name}
	if _, err := c.cfg.Reviewer.Check(req, right); err != nil {
		return err
	}
	pod, err := c.cfg.Sandboxes.Pod(req.Context(), reach.Ref{Namespace: key.Namespace, Name: key.Name})
	if err != nil {
		return apierrors.NewServiceUnavailable(err.Error())
	}
	req.URL.Path = "/api/v1/namespaces/" + pod.Namespace + "/pods/" + pod.Name + "/exec" // The request is asUser's copy.
	c.cfg.Kubernetes.ServeHTTP(w, req)
	return nil
}

// toAgent passes a request to one route of a sandbox's agent, for a caller whom the router would admit.
func (c *Console) toAgent(path string) httpjson.Handler {
	return func(w http.ResponseWriter, req *http.Request) error {
		key := keyOf(req)
		ref := reach.Ref{Namespace: key.Namespace, Name: key.Name}
		if _, err := c.cfg.Reviewer.Check(req, auth.SandboxSubresource(key, "proxy")); err != nil {
			return err
		}
		agentProxy(c.cfg.Sandboxes.AgentTransport(ref), path).ServeHTTP(w, req)
		return nil
	}
}

// agentProxy lets next to no header through either way, since the sandbox's root user can replace the agent.
func agentProxy(agent http.RoundTripper, path string) reach.Proxy {
	return reach.Proxy{
		Transport: agent,
		Rewrite: func(out *http.Request) {
			out.URL.Path, out.URL.RawQuery = path, url.Values{"path": out.URL.Query()["path"]}.Encode()
			out.Header = http.Header{"Content-Type": out.Header["Content-Type"], "Accept-Encoding": {"identity"}}
		},
		Reply: func(h http.Header) {
			maps.DeleteFunc(h, func(name string, _ []string) bool { return name != "Content-Length" })
			h.Set("Content-Type", "application/octet-stream")
			reach.Quarantine(h)
		},
		Fail: func(w http.ResponseWriter, _ *http.Request, err error) {
			httpjson.WriteStatus(w, apierrors.NewServiceUnavailable(err.Error()))
		},
	}
}

// These verbs are no subresources, so they run here as they do in the CLI: with the user's own client.

func (c *Console) create(req *http.Request) (any, error) {
	var body struct {
		Name, Image, Template, Snapshot string
		TTLSeconds                      int32
	}
	sandboxes, err := c.begin(req, &body)
	if err != nil {
		return nil, err
	}
	sb, err := sandboxes.Create(req.Context(), client.ObjectKey{Namespace: req.PathValue("namespace"), Name: body.Name},
		paddock.CreateOptions{Image: body.Image, Template: body.Template, Snapshot: body.Snapshot, TTL: time.Duration(body.TTLSeconds) * time.Second})
	if err != nil {
		return nil, err
	}
	return map[string]string{"name": sb.Name}, nil
}

func (c *Console) move(req *http.Request) (any, error) {
	var opts paddock.MoveOptions
	sandboxes, err := c.begin(req, &opts)
	if err == nil {
		_, err = sandboxes.Move(req.Context(), keyOf(req), opts)
	}
	return struct{}{}, err
}

func (c *Console) delete(req *http.Request) (any, error) {
	sandboxes, err := c.begin(req, &struct{}{})
	if err == nil {
		err = sandboxes.Delete(req.Context(), keyOf(req))
	}
	return struct{}{}, err
}

// begin reads a verb's options, and returns a client with the caller's token.
func (c *Console) begin(req *http.Request, options any) (*paddock.Client, error) {
	if err := httpjson.Decode(nil, req, options); err != nil {
		return nil, err
	}
	config := rest.AnonymousClientConfig(c.cfg.APIServer)
	config.BearerToken = auth.BearerToken(req)
	return paddock.NewForConfig(config)
}

func keyOf(req *http.Request) client.ObjectKey {
	return client.ObjectKey{Namespace: req.PathValue("namespace"), Name: req.PathValue("name")}
}
