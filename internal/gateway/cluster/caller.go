package cluster

import (
	"context"
	"errors"
	"net/http"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

// Caller is who a request is made for.
type Caller struct {
	// Token is what the caller showed, and User is who our own cluster says that is.
	Token string
	User  authenticationv1.UserInfo
}

type callerKey struct{}

// WithCaller returns a context whose requests are made for caller.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// callerOf refuses a caller with no name, since to impersonate nobody is to act as oneself.
func callerOf(ctx context.Context) (Caller, error) {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	if caller.User.Username == "" {
		return Caller{}, errors.New("the request has no caller")
	}
	return caller, nil
}

// ConnectOwn returns a client of our own cluster that sends each caller's token. It takes only the
// address and the trust of config, never its credentials.
func ConnectOwn(config *rest.Config) (*Client, error) {
	config = rest.AnonymousClientConfig(config)
	config.DisableCompression = true // The API server is near, and time goes to gzip.
	// HTTP/1.1 answers sooner. Writes stay on HTTP/2, as they are not resent if an idle connection closes under them.
	forReads := rest.CopyConfig(config)
	forReads.NextProtos = []string{"http/1.1"}
	reads, err := rest.TransportFor(forReads)
	if err != nil {
		return nil, err
	}
	config.Wrap(func(writes http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			if req.Method == http.MethodGet {
				return reads.RoundTrip(req)
			}
			return writes.RoundTrip(req)
		})
	})
	return connectForCallers(config, func(caller Caller, next http.RoundTripper) http.RoundTripper {
		return transport.NewBearerAuthRoundTripper(caller.Token, next)
	})
}

// connectOther returns a client that uses the credentials of config to impersonate each caller.
func connectOther(config *rest.Config) (*Client, error) {
	return connectForCallers(config, func(caller Caller, next http.RoundTripper) http.RoundTripper {
		user := caller.User
		as := transport.ImpersonationConfig{UserName: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string][]string{}}
		for key, values := range user.Extra {
			as.Extra[key] = values
		}
		return transport.NewImpersonatingRoundTripper(as, next)
	})
}

// connectForCallers returns a client whose connections all callers share. A request whose context
// has no caller is never sent.
func connectForCallers(config *rest.Config, as func(Caller, http.RoundTripper) http.RoundTripper) (*Client, error) {
	config = rest.CopyConfig(config)
	config.WarningHandler = rest.NoWarnings{} // They would go to our log, and can quote an object.
	return connect(config, func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			caller, err := callerOf(req.Context())
			if err != nil {
				return nil, err
			}
			return as(caller, next).RoundTrip(req)
		})
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }
