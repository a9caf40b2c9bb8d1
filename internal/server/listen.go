package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"

	"golang.org/x/sync/errgroup"

	"paddock.dev/paddock/internal/overload"
)

// limits is a variable so that tests can fill a tenant's share.
var limits = overload.Defaults

// endpoint is something to serve. A nil tls means plain HTTP.
type endpoint struct {
	address string
	handler http.Handler
	tls     *tls.Config
}

// checkPlain keeps keys and tokens from crossing a network in the clear.
func checkPlain(address string, behindTLSProxy bool) error {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err == nil && !resolved.IP.IsLoopback() && !behindTLSProxy {
		return fmt.Errorf("--listen %s has no TLS and is not a loopback address: use --tls-listen, or --behind-tls-proxy if a proxy provides TLS", address)
	}
	return err
}

// serve binds every endpoint before it answers on any, so that readiness speaks for all of them.
func serve(ctx context.Context, endpoints ...endpoint) error {
	listeners := make([]net.Listener, len(endpoints))
	for i, e := range endpoints {
		listener, err := net.Listen("tcp", e.address)
		if err != nil {
			return err
		}
		defer listener.Close()
		listeners[i] = listener
	}
	guard := overload.New(limits())
	group, ctx := errgroup.WithContext(ctx)
	for i, e := range endpoints {
		group.Go(func() error { return e.serve(ctx, guard, listeners[i]) })
	}
	return group.Wait()
}

func (e endpoint) serve(ctx context.Context, guard *overload.Guard, listener net.Listener) error {
	server := guard.Server(ctx, e.handler)
	server.TLSConfig = e.tls
	// There is nothing to drain: watches never end, and a verb's intent is already stored.
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	var err error
	if e.tls != nil {
		err = server.ServeTLS(listener, "", "")
	} else {
		server.Protocols = new(http.Protocols)
		server.Protocols.SetHTTP1(true)
		server.Protocols.SetUnencryptedHTTP2(true)
		err = server.Serve(listener)
	}
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return fmt.Errorf("serving on %s: %w", e.address, err)
}
