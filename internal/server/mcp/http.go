package mcp

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"paddock.dev/paddock/internal/overload"
	"paddock.dev/paddock/internal/server/auth"
	"paddock.dev/paddock/internal/server/httpjson"
	"paddock.dev/paddock/internal/server/keys"
)

// Path is where the server serves the tools.
const Path = "/mcp"

// maxRequestBytes holds the largest write, even if JSON takes six bytes for each of its own.
const maxRequestBytes = 8 * maxFileBytes

// Handler serves the tools in the namespace of the caller's API key. It has no sessions, so any
// replica can answer any request.
func (s *Server) Handler(namespaceOf func(ctx context.Context, key string) (string, error)) http.Handler {
	streamable := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return s.sdk }, &sdk.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, MaxRequestBodyBytes: maxRequestBytes,
		// It would refuse a TLS proxy on the same host. A page that rebinds a name has an Origin and no key.
		DisableLocalhostProtection: true,
	})
	return httpjson.Handler(func(w http.ResponseWriter, r *http.Request) error {
		if r.Header.Values("Origin") != nil {
			return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("the request has an Origin, and web pages may not call "+Path))
		}
		overload.ExpectStream(r.Context()) // A call lasts as long as its command.
		namespace, err := namespaceOf(r.Context(), cmp.Or(r.Header.Get(keys.Header), auth.BearerToken(r)))
		if apierrors.IsUnauthorized(err) {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		if err == nil {
			err = overload.Buffer(r.Context(), bodySize(r))
		}
		if err != nil {
			return err
		}
		body := bufio.NewReader(http.MaxBytesReader(w, r.Body, maxRequestBytes))
		// The SDK would run a batch's calls all at once and hold their results, in one place of the tenant's share.
		if opensArray(body) {
			return apierrors.NewBadRequest("the body is a JSON-RPC batch: send each message in a request of its own")
		}
		r = r.WithContext(withCaller(r.Context(), namespace))
		r.Body = io.NopCloser(body)
		streamable.ServeHTTP(w, r)
		return nil
	})
}

// bodySize is the most that the SDK will read of a request, all of which it keeps until the call ends.
func bodySize(r *http.Request) int {
	if r.ContentLength < 0 {
		return maxRequestBytes
	}
	return int(min(r.ContentLength, maxRequestBytes))
}

// opensArray skips white space, and reports whether a JSON array follows.
func opensArray(body *bufio.Reader) bool {
	for {
		next, err := body.ReadByte()
		if err != nil {
			return false // The next read fails in the same way.
		}
		if !strings.ContainsRune(" \t\r\n", rune(next)) {
			return body.UnreadByte() == nil && next == '['
		}
	}
}
