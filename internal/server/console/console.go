// Package console serves the web console: its page, and the routes that the page calls.
//
// Every call is made with the user's own token, which the browser holds only in sealed form. Nothing
// that a sandbox says leaves here as anything but a download.
package console

import (
	"net/http"
	"strings"

	"k8s.io/client-go/rest"

	"paddock.dev/paddock/internal/server/auth"
	"paddock.dev/paddock/internal/server/httpjson"
	"paddock.dev/paddock/internal/server/reach"
)

const (
	// Path is where the server serves the console.
	Path    = "/console/"
	apiPath = Path + "api"
)

// Config is what a Console is a layer over.
type Config struct {
	// Kubernetes is the Kubernetes API with the sandbox verbs.
	Kubernetes http.Handler
	// APIServer gives the address and the trust, and never the credentials, for the other verbs.
	APIServer *rest.Config
	// SealKey encrypts tickets and sessions. It has 32 bytes, and all replicas share it.
	SealKey   string
	Reviewer  *auth.Reviewer
	Sandboxes *reach.Client
	// URL is where browsers reach the server, if that is known.
	URL string
}

// Console serves everything under Path.
type Console struct {
	cfg    Config
	seal   *seal
	page   page
	routes *http.ServeMux
}

// New returns a Console. It works without the bundle, and then says so.
func New(cfg Config) (*Console, error) {
	seal, err := newSeal(cfg.SealKey)
	if err != nil {
		return nil, err
	}
	c := &Console{cfg: cfg, seal: seal, page: page{embedded}, routes: http.NewServeMux()}
	c.routes.HandleFunc("GET "+Path+"{$}", c.page.serve)
	c.routes.HandleFunc("GET "+Path+"{file}", c.page.serveAsset)
	c.routes.Handle("POST "+TicketPath, httpjson.Answer(c.issueTicket))
	c.routes.Handle("POST "+apiPath+"/sessions", httpjson.Answer(c.redeemTicket))

	signedIn := func(pattern string, handler http.Handler) {
		method, path, _ := strings.Cut(pattern, " ")
		c.routes.Handle(method+" "+apiPath+path, http.StripPrefix(apiPath, c.asUser(handler)))
	}
	for _, pattern := range kubernetesRoutes {
		signedIn(pattern, cfg.Kubernetes)
	}
	signedIn("POST /sandboxes/{namespace}", httpjson.Answer(c.create))
	signedIn("DELETE /sandboxes/{namespace}/{name}", httpjson.Answer(c.delete))
	signedIn("POST /sandboxes/{namespace}/{name}/move", httpjson.Answer(c.move))
	signedIn("GET /sandboxes/{namespace}/{name}/exec", httpjson.Handler(c.exec))
	signedIn("POST /sandboxes/{namespace}/{name}/list", c.toAgent(listPath))
	signedIn("GET /sandboxes/{namespace}/{name}/files", c.toAgent(filesPath))
	signedIn("POST /sandboxes/{namespace}/{name}/files", c.toAgent(filesPath))
	return c, nil
}

// kubernetesRoutes are all of the Kubernetes API that a session opens. Secrets, tokens, writes and
// the proxies to Pods and Services are not among them.
var kubernetesRoutes = []string{
	"GET /api/v1/namespaces",
	"GET /api/v1/nodes",
	"GET /apis",
	"GET /apis/{group}/{version}/{resource}",
	"GET /apis/{group}/{version}/namespaces/{namespace}/{resource}",
	"POST /apis/agents.x-k8s.io/v1beta1/namespaces/{namespace}/sandboxes/{name}/{verb}",
}

func (c *Console) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if req.URL.RawPath != "" { // An escaped slash would make one segment here and two in the API server.
		http.NotFound(w, req)
		return
	}
	reach.Quarantine(w.Header()) // The page alone lifts it.
	c.routes.ServeHTTP(w, req)
}
