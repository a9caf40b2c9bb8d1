package mcp

import (
	"cmp"
	"net/http"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"paddock.dev/paddock/internal/frontdoor/auth"
	"paddock.dev/paddock/internal/frontdoor/e2b/api"
	"paddock.dev/paddock/internal/overload"
)

// Path is where the front door serves the tools.
const Path = "/mcp"

// maxRequestBytes holds the largest write, even if JSON takes six bytes for each of its own.
const maxRequestBytes = 8 * maxFileBytes

// Before returns a handler that serves Path, in the namespace of the caller's API key, and passes
// all other requests to next. It has no sessions, so any replica can answer any request.
func (s *Server) Before(next http.Handler, namespaceOf api.Authenticator) http.Handler {
	streamable := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return s.sdk }, &sdk.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, MaxRequestBodyBytes: maxRequestBytes,
		// It would refuse a TLS proxy on the same host. A page that rebinds a name has an Origin and no key.
		DisableLocalhostProtection: true,
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != Path {
			next.ServeHTTP(w, r)
			return
		}
		if r.Header.Values("Origin") != nil {
			api.WriteError(w, api.Errorf(http.StatusForbidden, "the request has an Origin, and web pages may not call %s", Path))
			return
		}
		overload.ExpectStream(r.Context()) // A call lasts as long as its command.
		namespace, err := namespaceOf(r.Context(), cmp.Or(r.Header.Get(api.KeyHeader), auth.BearerToken(r)))
		if apierrors.IsUnauthorized(err) {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		if err != nil {
			api.WriteError(w, err)
			return
		}
		streamable.ServeHTTP(w, r.WithContext(withCaller(r.Context(), namespace)))
	})
}
