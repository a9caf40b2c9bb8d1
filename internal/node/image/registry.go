package image

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

const (
	dialTimeout  = 8 * time.Second
	stallTimeout = time.Minute
)

var registryTransport = &http.Transport{
	Proxy:               http.ProxyFromEnvironment,
	DialContext:         dial,
	TLSHandshakeTimeout: dialTimeout,
	IdleConnTimeout:     stallTimeout / 2,
	MaxIdleConnsPerHost: parallelDownloads,
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return impatientConn{conn}, nil
}

// impatientConn gives up on a silent peer, yet lets a slow download take as long as it needs.
type impatientConn struct{ net.Conn }

func (c impatientConn) Read(b []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(stallTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(b)
}

// resolve fetches the manifest of ref with the first of who's credentials that is accepted.
func resolve(ctx context.Context, ref name.Reference, who identity) (desc *remote.Descriptor, err error) {
	get := func(auth authn.Authenticator) (*remote.Descriptor, error) {
		return remote.Get(ref,
			remote.WithContext(ctx),
			remote.WithAuth(auth),
			remote.WithPlatform(platform),
			remote.WithTransport(registryTransport),
			remote.WithUserAgent("paddock"),
			// The node backs off between pulls, and says why in the Pod's status meanwhile.
			remote.WithRetryPredicate(func(error) bool { return false }),
		)
	}
	if who.anonymous() {
		return get(authn.Anonymous)
	}
	for _, credential := range who.credentials {
		desc, err = get(authn.FromConfig(credential))
		if _, refused := errors.AsType[*transport.Error](err); !refused {
			break
		}
	}
	return desc, err
}

// explain turns a registry client's error into one line. It leaves out URLs, which can be signed,
// and response bodies other than a registry's own messages, since a tenant chooses the host.
func explain(err error, registry string) error {
	if answer, ok := errors.AsType[*transport.Error](err); ok {
		said := fmt.Sprintf("%s answered %d %s", registry, answer.StatusCode, http.StatusText(answer.StatusCode))
		if len(answer.Errors) > 0 {
			said += fmt.Sprintf(" (%.200s)", strings.Join(strings.Fields(answer.Errors[0].Message), " "))
		}
		switch answer.StatusCode {
		case http.StatusNotFound:
			return fmt.Errorf("%w: %s", ErrNotFound, said)
		case http.StatusUnauthorized, http.StatusForbidden:
			return fmt.Errorf("%w: %s; check the name and the Pod's imagePullSecrets", ErrDenied, said)
		}
		return errors.New(said)
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("cannot reach %s: %w", registry, request.Err)
	}
	return err
}
