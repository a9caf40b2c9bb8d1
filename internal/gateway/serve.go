package gateway

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"paddock.dev/paddock/internal/gateway/protocol"
	"paddock.dev/paddock/internal/overload"
)

const (
	clusterHeader = "X-Cluster"
	// maxRequest is well above maxText, so that a text that is merely too long gets a reply that says so.
	maxRequest = 32 << 20
	// callTimeout is the longest that any call takes.
	callTimeout = 5 * time.Minute
)

// method carries out a call. It returns the reply's fields, among them perhaps a msg, and can do
// so with an error too.
type method func(context.Context, call) (protocol.Fields, error)

func (g *Gateway) service() http.Handler {
	mux, methods, defined := http.NewServeMux(), implementations(), protocol.Service().Methods()
	for i := range defined.Len() {
		rpc := defined.Get(i)
		path := "/" + protocol.ServiceName + "/" + string(rpc.Name())
		mux.Handle(path, connect.NewUnaryHandler(path, g.handler(rpc, methods[rpc.Name()]),
			connect.WithReadMaxBytes(maxRequest),
			connect.WithCompressMinBytes(32<<10),
			connect.WithRequestInitializer(func(_ connect.Spec, request any) error {
				*request.(*dynamicpb.Message) = *dynamicpb.NewMessage(rpc.Input())
				return nil
			}),
		))
	}
	return mux
}

func (g *Gateway) handler(rpc protoreflect.MethodDescriptor, run method) func(context.Context, *connect.Request[dynamicpb.Message]) (*connect.Response[dynamicpb.Message], error) {
	return func(ctx context.Context, req *connect.Request[dynamicpb.Message]) (*connect.Response[dynamicpb.Message], error) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		// Several values are joined, and so name no cluster, rather than one being guessed.
		chosen := strings.Join(req.Header().Values(clusterHeader), ",")
		fields, err := run(ctx, call{request: req.Msg, clusters: g.clusters, chosen: chosen})
		// A caller must be told what was applied, whatever stopped the rest.
		if applied, _ := fields["dataSet"].([]protocol.Fields); len(applied) == 0 && isBusy(err) {
			return nil, busy(err)
		}
		encoded, err := protocol.Encode(rpc.Output(), outcome(fields, err))
		if err != nil {
			return nil, connect.NewError(connect.CodeInternal, err)
		}
		message := dynamicpb.NewMessage(rpc.Output())
		if strings.Contains(strings.ToLower(req.Header().Get("Content-Type")), "json") {
			return connect.NewResponse(message), proto.Unmarshal(encoded, message)
		}
		// Unknown fields are sent as they are, which saves decoding the reply only to encode it again.
		message.SetUnknown(encoded)
		return connect.NewResponse(message), nil
	}
}

func isBusy(err error) bool {
	return apierrors.IsTooManyRequests(err) || apierrors.IsServiceUnavailable(err)
}

// busy tells the caller to try again.
func busy(err error) error {
	refusal := connect.NewError(connect.CodeUnavailable, err)
	if apierrors.IsTooManyRequests(err) {
		refusal = connect.NewError(connect.CodeResourceExhausted, err)
	}
	overload.AdviseRetry(refusal.Meta(), http.StatusServiceUnavailable)
	return refusal
}

// outcome adds code and msg to the fields of a reply.
func outcome(fields protocol.Fields, err error) protocol.Fields {
	all := protocol.Fields{"code": codeOf(err)}
	maps.Copy(all, fields)
	if err != nil {
		all["msg"] = err.Error()
	}
	return all
}

func codeOf(err error) string {
	if err == nil {
		return "200"
	}
	if meta.IsNoMatchError(err) {
		return "400"
	}
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return "500"
	}
	switch code := int(status.ErrStatus.Code); code {
	case http.StatusForbidden, http.StatusNotFound, http.StatusConflict:
		return strconv.Itoa(code)
	case http.StatusBadRequest, http.StatusMethodNotAllowed, http.StatusGone, http.StatusRequestEntityTooLarge,
		http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity:
		return "400"
	}
	return "500"
}
