// Package server is a node's HTTPS API: the kubelet's routes, for the API server, and tunnels into
// sandboxes, for Paddock's server. Only holders of a client certificate get this far.
package server

import (
	"encoding/json"
	"errors"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"paddock.dev/paddock/internal/node/diff"
	"paddock.dev/paddock/internal/node/network"
	"paddock.dev/paddock/internal/node/pods"
	"paddock.dev/paddock/internal/node/snapshot"
	"paddock.dev/paddock/internal/nodeapi"
	"paddock.dev/paddock/internal/overload"
)

// handler has written nothing if it returns an error.
type handler func(http.ResponseWriter, *http.Request) error

type server struct {
	node    string
	pods    *pods.Manager
	history *snapshot.History
	differ  *diff.Differ
	network *network.Network
}

// Handler serves the Pods of a node.
func Handler(node string, manager *pods.Manager, history *snapshot.History, differ *diff.Differ, network *network.Network) http.Handler {
	s := &server{node: node, pods: manager, history: history, differ: differ, network: network}
	mux := http.NewServeMux()
	for route, handle := range map[string]handler{
		"GET /containerLogs/{namespace}/{pod}/{container}": s.logs,
		"/exec/{namespace}/{pod}/{container}":              s.call(exec),
		"/attach/{namespace}/{pod}/{container}":            attach,
		"/portForward/{namespace}/{pod}":                   s.call(portForward),
		"GET /stats/summary":                               s.summary,
		"GET /metrics/resource":                            s.resourceMetrics,
		nodeapi.TunnelRoute:                                s.call(tunnel),
		nodeapi.IdleRoute:                                  s.idle,
		nodeapi.HistoriesRoute:                             s.histories,
		nodeapi.HistoryRoute:                               s.checkpoints,
		nodeapi.RemoveHistoryRoute:                         s.removeHistory,
		nodeapi.CheckpointRoute:                            s.checkpoint,
		nodeapi.DiffRoute:                                  s.diff,
		nodeapi.PolicyRoute:                                s.awaitPolicy,
	} {
		mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			holder := "measurement"
			if namespace := r.PathValue("namespace"); namespace != "" {
				holder = overload.Namespace(namespace)
			}
			if admit(w, r, holder) {
				if err := handle(w, r); err != nil {
					http.Error(w, err.Error(), statusOf(err))
				}
			}
		})
	}
	return mux
}

// call serves a route whose requests last for as long as someone is in the sandbox.
func (s *server) call(serve func(http.ResponseWriter, *http.Request, *pods.Sandbox) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		sandbox, end, err := s.pods.BeginCall(podName(r))
		if err != nil {
			return err
		}
		defer end()
		return serve(w, r, sandbox)
	}
}

func (s *server) idle(w http.ResponseWriter, r *http.Request) error {
	idle, err := s.pods.Idle(podName(r))
	if err != nil {
		return err
	}
	return json.NewEncoder(w).Encode(idle)
}

// admit counts a request as one of a holder's streams, or refuses it.
func admit(w http.ResponseWriter, r *http.Request, holder string) bool {
	refusal, refused := errors.AsType[*apierrors.StatusError](overload.AdmitStream(r.Context(), holder))
	if refused {
		overload.AdviseRetry(w.Header(), int(refusal.ErrStatus.Code))
		http.Error(w, refusal.Error(), int(refusal.ErrStatus.Code))
	}
	return !refused
}

func attach(http.ResponseWriter, *http.Request) error {
	return errors.New("a Paddock node cannot attach to a container: use exec or logs")
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, pods.ErrNotFound), errors.Is(err, snapshot.ErrNoCheckpoint):
		return http.StatusNotFound
	case errors.Is(err, nodeapi.ErrNotRunning):
		return http.StatusConflict
	case errors.Is(err, nodeapi.ErrRefused):
		return http.StatusBadGateway
	}
	return http.StatusBadRequest // The API server shows the text of this status alone.
}

func podName(r *http.Request) types.NamespacedName {
	return types.NamespacedName{Namespace: r.PathValue("namespace"), Name: r.PathValue("pod")}
}

func (s *server) awaitPolicy(_ http.ResponseWriter, r *http.Request) error {
	known, err := s.network.AwaitPolicy(r.Context(), r.PathValue("namespace"), types.UID(r.PathValue("uid")), r.PathValue("version"))
	if err == nil && !known {
		return nodeapi.ErrNotRunning
	}
	return err
}
