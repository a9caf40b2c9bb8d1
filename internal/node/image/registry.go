package image

import (
	"bytes"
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
	v1 "github.com/google/go-containerregistry/pkg/v1"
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
	return idleTimeoutConn{conn}, nil
}

// idleTimeoutConn gives up on a silent peer, yet lets a slow download take as long as it needs.
type idleTimeoutConn struct{ net.Conn }

func (c idleTimeoutConn) Read(b []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(stallTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(b)
}

// A descriptor is a manifest or an index, as a registry has served it.
type descriptor = remote.Descriptor

// resolve fetches the manifest of ref with the first of who's credentials that is accepted. get
// fetches others with the same.
func resolve(ctx context.Context, ref name.Reference, who identity) (desc *descriptor, get func(name.Reference) (*descriptor, error), err error) {
	try := func(auth authn.Authenticator) (*descriptor, error) {
		puller, err := remote.NewPuller(
			remote.WithAuth(auth),
			remote.WithTransport(registryTransport),
			remote.WithUserAgent("paddock"),
			// The node backs off between pulls, and says why in the Pod's status meanwhile.
			remote.WithRetryPredicate(func(error) bool { return false }),
		)
		if err != nil {
			return nil, err
		}
		get = func(ref name.Reference) (*descriptor, error) { return puller.Get(ctx, ref) }
		return get(ref)
	}
	if who.anonymous() {
		desc, err = try(authn.Anonymous)
	}
	for _, credential := range who.credentials {
		desc, err = try(authn.FromConfig(credential))
		if _, refused := errors.AsType[*transport.Error](err); !refused {
			break
		}
	}
	return desc, get, err
}

// imageIn returns the image for this platform that top is or leads to.
func imageIn(top *descriptor, get func(v1.Hash) (*descriptor, error)) (v1.Image, error) {
	fetch := func(desc v1.Descriptor) (*descriptor, error) {
		if desc.Digest == top.Digest {
			return top, nil
		}
		return get(desc.Digest)
	}
	chosen, err := choose(top.Descriptor, func(desc v1.Descriptor) (*v1.IndexManifest, error) {
		index, err := fetch(desc)
		if err != nil {
			return nil, err
		}
		return v1.ParseIndexManifest(bytes.NewReader(index.Manifest))
	})
	if err != nil {
		return nil, err
	}
	manifest, err := fetch(chosen)
	if err != nil {
		return nil, err
	}
	return manifest.Image()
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
