// Package traffic is E2B's data plane: it finds the sandbox that a request is for, checks the
// caller's token, and passes the request in.
package traffic

import (
	"errors"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/agent/wire"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/overload"
	"paddock.dev/paddock/internal/server/e2b/access"
	"paddock.dev/paddock/internal/server/e2b/api"
	"paddock.dev/paddock/internal/server/keys"
	"paddock.dev/paddock/internal/server/reach"
)

const (
	idHeader           = "E2b-Sandbox-Id"
	portHeader         = "E2b-Sandbox-Port"
	envdTokenHeader    = "X-Access-Token"
	trafficTokenHeader = "E2b-Traffic-Access-Token"

	// The ports between these two are those of the agents of further containers.
	envdPort = 49983
	codePort = 49999

	nameIndex = "e2b.name"
)

// The agent serves more than this, for its node and the server alone.
var (
	envdPaths = regexp.MustCompile(`^/(health|files|(process\.Process|filesystem\.Filesystem)/\w+)$`)
	codePaths = regexp.MustCompile(`^/(health|execute|contexts(/[\w-]+(/restart)?)?)$`)
)

// Handler serves requests into sandboxes.
type Handler struct {
	cache client.Reader
	reach *reach.Client
	key   access.Key
	// domain ends every sandbox's host name. It has no port.
	domain string
}

// New returns a Handler that works once mgr has started.
func New(mgr manager.Manager, sandboxes *reach.Client, key access.Key, domain string) (*Handler, error) {
	h := &Handler{cache: mgr.GetCache(), reach: sandboxes, key: key, domain: hostname(domain)}
	return h, kube.Index(mgr, &agentsv1.Sandbox{}, nameIndex, (*agentsv1.Sandbox).GetName)
}

// SandboxHandlesCORS reports whether a request is one that a sandbox's own server answers, preflights too.
func (h *Handler) SandboxHandlesCORS(r *http.Request) bool {
	t, ok := targetOf(r, h.domain)
	// A browser's preflight names the headers to come, but has no token yet.
	return ok && t.userPort() && !strings.Contains(r.Header.Get("Access-Control-Request-Headers"), strings.ToLower(trafficTokenHeader))
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	t, _ := targetOf(r, h.domain)
	sb, err := h.authorize(r, t)
	if err == nil {
		err = overload.AdmitStream(r.Context(), holderOf(sb, t))
	}
	if err != nil {
		api.WriteError(w, err)
		return
	}
	if t.userPort() && !opens(h.key, sb, t, r.Header.Get(envdTokenHeader), r.Header.Get(trafficTokenHeader)) {
		ctx, cancel := h.whilePublic(r.Context(), sb.Namespace)
		defer cancel()
		r = r.WithContext(ctx)
	}
	proxy := reach.Proxy{Fail: func(w http.ResponseWriter, _ *http.Request, err error) { api.WriteError(w, unreachable(sb.Name, err)) }}
	switch ref, path := reach.RefTo(sb), r.URL.Path; {
	case t.userPort():
		proxy.Transport, proxy.Rewrite = h.reach.Transport(ref, t.port), toPort(sb, t)
		if !t.ownOrigin {
			proxy.Reply = reach.Quarantine
		}
	case t.port == envdPort && envdPaths.MatchString(path) && r.Method != http.MethodConnect:
		proxy.Transport, proxy.Rewrite, proxy.Reply = h.reach.AgentTransport(ref), toAgent(sb, path), fromAgent
	case t.port == codePort && codePaths.MatchString(path) && r.Method != http.MethodConnect:
		proxy.Transport, proxy.Rewrite, proxy.Reply = h.reach.AgentTransport(ref), toAgent(sb, "/code"+path), fromAgent
	default:
		api.WriteError(w, api.Errorf(http.StatusNotFound, "port %d is Paddock's, and has no route %s %.200s", t.port, r.Method, path))
		return
	}
	proxy.ServeHTTP(w, r)
}

// holderOf keeps the visitors of a tenant's ports, who may be anyone, out of the share for its commands.
func holderOf(sb *agentsv1.Sandbox, t target) string {
	if t.userPort() {
		return "the traffic to ports in " + overload.Namespace(sb.Namespace)
	}
	return overload.Namespace(sb.Namespace)
}

func toPort(sb *agentsv1.Sandbox, t target) func(*http.Request) {
	return func(out *http.Request) {
		out.Header.Del(trafficTokenHeader)
		if !t.ownOrigin {
			out.Header.Del("Cookie") // They are the server's.
		}
		// A user's server may have a use of its own for these two headers.
		if access.Tagged(out.Header.Get(envdTokenHeader), sb.Namespace) {
			out.Header.Del(envdTokenHeader)
		}
		if strings.HasPrefix(out.Header.Get(keys.Header), "e2b_") {
			out.Header.Del(keys.Header)
		}
		if host := sb.Annotations[paddockv1.E2BHostAnnotation]; host != "" {
			out.Host = strings.ReplaceAll(host, "${PORT}", strconv.Itoa(int(t.port)))
		}
	}
}

func toAgent(sb *agentsv1.Sandbox, path string) func(*http.Request) {
	return func(out *http.Request) {
		out.URL.Path, out.URL.RawPath = path, ""
		for _, header := range []string{envdTokenHeader, trafficTokenHeader, keys.Header, "Cookie", "Upgrade", "Connection"} {
			out.Header.Del(header)
		}
		if sb.Annotations[paddockv1.E2BStartedAnnotation] != "" {
			out.Header.Set(wire.SessionHeader, string(sb.UID))
		}
		// Basic names the user to act as. Anything else is a credential.
		if _, _, basic := out.BasicAuth(); !basic {
			out.Header.Del("Authorization")
		}
	}
}

// fromAgent distrusts the agent, which the sandbox's root user can replace. The SDKs follow redirects.
func fromAgent(header http.Header) {
	header.Del("Location")
	reach.Quarantine(header)
}

func unreachable(id string, err error) error {
	if errors.Is(err, reach.ErrNotFound) || errors.Is(err, paddock.ErrPaused) || errors.Is(err, paddock.ErrFinished) {
		return gone(id)
	}
	if apierrors.IsTooManyRequests(err) || apierrors.IsServiceUnavailable(err) {
		return err
	}
	return api.Errorf(http.StatusBadGateway, "%v", err)
}

// gone has the words by which the SDKs tell a dead sandbox from an unreachable one.
func gone(id string) error {
	return api.Errorf(http.StatusBadGateway, "sandbox %.253q was not found: it has ended or is paused", id)
}
