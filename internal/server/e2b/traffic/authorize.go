package traffic

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/overload"
	"paddock.dev/paddock/internal/server/e2b/access"
	"paddock.dev/paddock/internal/server/e2b/api"
)

// maxSignedBytes bounds the path and user of a signed URL, which is hashed once for each sandbox.
const maxSignedBytes = 4096

// authorize returns the Sandbox that a request may enter. It is the cache's own.
func (h *Handler) authorize(r *http.Request, t target) (*agentsv1.Sandbox, error) {
	if t.port == 0 {
		return nil, api.Errorf(http.StatusBadRequest, "%s must be a number from 1 to 65535", portHeader)
	}
	if t.port == envdPort && r.URL.Path == "/files" && r.Header.Get(envdTokenHeader) == "" {
		return overload.Verify(r.Context(), func() (*agentsv1.Sandbox, error) { return h.bySignature(r, t.id) })
	}
	if t.id == "" {
		return nil, api.Errorf(http.StatusBadRequest, "header %s is missing", idHeader)
	}
	namesakes, err := h.named(r, t.id)
	if err != nil {
		return nil, err
	}
	allowsPublic := func(namespace string) bool { return h.AllowsPublic(r.Context(), namespace) }
	return choose(h.key, namesakes, t, r.Header.Get(envdTokenHeader), r.Header.Get(trafficTokenHeader), allowsPublic)
}

// named returns the Sandboxes of that name in every namespace, or all of them for "".
func (h *Handler) named(r *http.Request, id string) ([]agentsv1.Sandbox, error) {
	opts := []client.ListOption{client.UnsafeDisableDeepCopy}
	if id != "" {
		opts = append(opts, client.MatchingFields{nameIndex: id})
	}
	var list agentsv1.SandboxList
	err := h.cache.List(r.Context(), &list, opts...)
	return list.Items, err
}

func opens(key access.Key, sb *agentsv1.Sandbox, t target, envdToken, trafficToken string) bool {
	return key.Opens(envdToken, access.Envd, sb) || t.port != envdPort && key.Opens(trafficToken, access.Traffic, sb)
}

// choose picks, among the Sandboxes of one name, the one that the caller's tokens open.
func choose(key access.Key, namesakes []agentsv1.Sandbox, t target, envdToken, trafficToken string, allowsPublic func(namespace string) bool) (*agentsv1.Sandbox, error) {
	opened := func(sb agentsv1.Sandbox) bool { return opens(key, &sb, t, envdToken, trafficToken) }
	mayBePublic := func(sb agentsv1.Sandbox) bool {
		return access.Tagged(sb.Name, sb.Namespace) && allowsPublic(sb.Namespace)
	}
	public := func(sb agentsv1.Sandbox) bool {
		return t.userPort() && sb.Annotations[paddockv1.E2BPublicAnnotation] == "true" && mayBePublic(sb)
	}
	for _, allowed := range []func(agentsv1.Sandbox) bool{opened, public} {
		if i := slices.IndexFunc(namesakes, allowed); i >= 0 {
			return &namesakes[i], nil
		}
	}
	// To the holder of a token, a namesake in another namespace does not exist.
	token := cmp.Or(envdToken, trafficToken)
	meant := func(sb agentsv1.Sandbox) bool { return !access.WellFormed(token) || access.Tagged(token, sb.Namespace) }
	switch {
	case !slices.ContainsFunc(namesakes, meant):
		return nil, gone(t.id)
	case t.userPort() && !slices.ContainsFunc(namesakes, mayBePublic):
		return nil, api.Errorf(http.StatusForbidden,
			"port %d is not public: send the sandbox's trafficAccessToken in header %s. A sandbox has public ports only if it was created with allowPublicTraffic "+
				"and an administrator has given its namespace the label %s=true", t.port, trafficTokenHeader, paddockv1.PublicPortsLabel)
	case t.userPort():
		return nil, api.Errorf(http.StatusForbidden,
			"port %d is not public: send the sandbox's trafficAccessToken in header %s, or create it with allowPublicTraffic", t.port, trafficTokenHeader)
	}
	return nil, api.Errorf(http.StatusUnauthorized, "the sandbox's access token is missing or wrong")
}

// bySignature finds the Sandbox whose token signed a URL, by trying each.
func (h *Handler) bySignature(r *http.Request, id string) (*agentsv1.Sandbox, error) {
	signedBy, err := readSignature(r, time.Now())
	if err != nil {
		return nil, err
	}
	candidates, err := h.named(r, id)
	if err != nil {
		return nil, err
	}
	for i := range candidates {
		if sb := &candidates[i]; signedBy(h.key.Token(access.Envd, sb)) {
			return sb, nil
		}
	}
	return nil, api.Errorf(http.StatusUnauthorized, "the signature is wrong, or its sandbox has ended")
}

// readSignature returns a test for the token that signed a request's URL.
func readSignature(r *http.Request, now time.Time) (func(token string) bool, error) {
	query := r.URL.Query()
	path, user := query.Get("path"), query.Get("username")
	operation, ok := map[string]string{http.MethodGet: "read", http.MethodHead: "read", http.MethodPost: "write"}[r.Method]
	encoded, versioned := strings.CutPrefix(query.Get("signature"), "v1_")
	signature, err := base64.RawStdEncoding.DecodeString(encoded)
	switch {
	case !ok || !versioned || err != nil:
		return nil, api.Errorf(http.StatusUnauthorized, "the request has neither an access token nor a signature")
	// With a colon in the user, one signature would stand for several paths.
	case len(path)+len(user) > maxSignedBytes || strings.Contains(user, ":"):
		return nil, api.Errorf(http.StatusBadRequest, "a signed URL's path and user may have %d bytes, and its user no colon", maxSignedBytes)
	}
	var suffix string
	if query.Has("signature_expiration") {
		expiry, err := strconv.ParseInt(query.Get("signature_expiration"), 10, 64)
		if err != nil || expiry < now.Unix() {
			return nil, api.Errorf(http.StatusUnauthorized, "the signature has expired")
		}
		suffix = fmt.Sprintf(":%d", expiry)
	}
	prefix := path + ":" + operation + ":" + user + ":"
	return func(token string) bool {
		sum := sha256.Sum256([]byte(prefix + token + suffix))
		return subtle.ConstantTimeCompare(sum[:], signature) == 1
	}, nil
}

// publicRecheck is how long a request without a token outlasts its namespace's permission.
const publicRecheck = time.Second

// AllowsPublic reports whether a namespace's sandboxes may have public ports. In doubt, they may not.
func (h *Handler) AllowsPublic(ctx context.Context, namespace string) bool {
	var ns corev1.Namespace
	err := h.cache.Get(ctx, client.ObjectKey{Name: namespace}, &ns, client.UnsafeDisableDeepCopy)
	return err == nil && ns.Labels[paddockv1.PublicPortsLabel] == "true"
}

// whilePublic returns a context that ends once a namespace allows no public ports, so that streams
// and WebSockets close too.
func (h *Handler) whilePublic(ctx context.Context, namespace string) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		_ = wait.PollUntilContextCancel(ctx, publicRecheck, false, func(ctx context.Context) (bool, error) { // Its error is the context's.
			return !h.AllowsPublic(ctx, namespace), nil
		})
	}()
	return ctx, cancel
}
