// Package gateway serves kubernetes.kubernetes, the API that deploys and operates apps on one
// cluster or many, as gRPC, gRPC-Web and JSON over HTTP.
package gateway

import (
	"context"
	"errors"
	"net/http"
	"net/netip"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"
	"connectrpc.com/grpcreflect"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"paddock.dev/paddock/internal/gateway/cluster"
	"paddock.dev/paddock/internal/gateway/protocol"
	"paddock.dev/paddock/internal/server/auth"
)

// ServicePath begins the paths of the service's methods.
const ServicePath = "/" + protocol.ServiceName + "/"

// PublicPaths begin those of health and reflection, which need no token.
var PublicPaths = []string{
	"/" + grpchealth.HealthV1ServiceName + "/", "/" + grpcreflect.ReflectV1ServiceName + "/", "/" + grpcreflect.ReflectV1AlphaServiceName + "/",
}

// Gateway is the service, with reflection and health.
type Gateway struct {
	reviewer *auth.Reviewer
	clusters *cluster.Registry
	routes   *http.ServeMux
}

// New returns a Gateway for the cluster of config, whose credentials serve only to read the list of
// other clusters. It makes no request.
func New(config *rest.Config, reviewer *auth.Reviewer) (*Gateway, error) {
	own, err := cluster.ConnectOwn(config)
	if err != nil {
		return nil, err
	}
	secrets, err := cluster.Connect(config)
	if err != nil {
		return nil, err
	}
	names := grpcreflect.NamerFunc(func() []string { return []string{protocol.ServiceName, grpchealth.HealthV1ServiceName} })
	reflector := grpcreflect.NewReflector(names, grpcreflect.WithDescriptorResolver(protocol.Files()))

	g := &Gateway{reviewer: reviewer, clusters: cluster.NewRegistry(own, secrets), routes: http.NewServeMux()}
	limit := connect.WithReadMaxBytes(1 << 16) // These three are open to all.
	g.route(grpchealth.NewHandler(grpchealth.NewStaticChecker(protocol.ServiceName), limit))
	g.route(grpcreflect.NewHandlerV1(reflector, limit))
	g.route(grpcreflect.NewHandlerV1Alpha(reflector, limit))
	g.route(ServicePath, g.authenticate(g.service()))
	return g, nil
}

func (g *Gateway) route(prefix string, handler http.Handler) {
	g.routes.Handle(prefix, allowBrowsers(handler))
}

func (g *Gateway) ServeHTTP(w http.ResponseWriter, req *http.Request) { g.routes.ServeHTTP(w, req) }

// allowBrowsers lets a page of any origin call. That gives it nothing, as no cookie counts here.
func allowBrowsers(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Origin") != "" {
			w.Header().Set("Access-Control-Allow-Origin", "*")
			w.Header().Set("Access-Control-Expose-Headers", "*")
		}
		if req.Method != http.MethodOptions {
			next.ServeHTTP(w, req)
			return
		}
		w.Header().Set("Access-Control-Allow-Headers", "Authorization, *")
		w.Header().Set("Access-Control-Max-Age", "7200")
		w.WriteHeader(http.StatusNoContent)
	})
}

// authenticate puts the caller in a request's context, before any of its body is read.
func (g *Gateway) authenticate(next http.Handler) http.Handler {
	refusals := connect.NewErrorWriter()
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		ctx, err := g.identify(req)
		if err != nil {
			_ = refusals.Write(w, req, err) // It fails only if the caller has gone.
			return
		}
		if isNear(req) { // Most clients offer gzip unasked, and here it only costs time.
			req.Header.Del("Grpc-Accept-Encoding")
			req.Header.Del("Accept-Encoding")
		}
		next.ServeHTTP(w, req.WithContext(ctx))
	})
}

func isNear(req *http.Request) bool {
	peer, _ := netip.ParseAddrPort(req.RemoteAddr)
	return peer.Addr().IsLoopback()
}

func (g *Gateway) identify(req *http.Request) (context.Context, error) {
	if req.TLS == nil && !isNear(req) {
		return nil, connect.NewError(connect.CodePermissionDenied, errors.New("beyond loopback the gateway needs TLS"))
	}
	token := auth.BearerToken(req)
	user, err := g.reviewer.Authenticate(req.Context(), token)
	switch {
	case apierrors.IsUnauthorized(err):
		return nil, connect.NewError(connect.CodeUnauthenticated, err)
	case err != nil:
		return nil, busy(err)
	}
	return cluster.WithCaller(req.Context(), cluster.Caller{Token: token, User: user}), nil
}
