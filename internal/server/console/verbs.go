package console

import (
	"net/http"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/server/auth"
	"paddock.dev/paddock/internal/server/httpjson"
)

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
