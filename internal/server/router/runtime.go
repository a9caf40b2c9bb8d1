package router

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/server/reach"
)

const (
	// runtimePort is where the SDKs expect an image's default runtime.
	runtimePort = 8888
	// agentPrefix is where the agent serves the same routes.
	agentPrefix = "/runtime"

	// startGrace is how long a container that declares runtimePort has to listen on it. One that
	// needs longer has a readiness probe, which is waited for.
	startGrace = 5 * time.Second
	// retryInterval paces the calls during that time: no event tells that a port has opened.
	retryInterval = 50 * time.Millisecond
)

func isRuntimeRoute(path string) bool {
	route, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	return path == "/" || slices.Contains([]string{"execute", "upload", "download", "list", "exists"}, route)
}

// defaultRuntime sends a request to the image's own runtime or, if it has none, to the agent.
type defaultRuntime struct {
	sandboxes *reach.Client
	ref       reach.Ref
}

func (d defaultRuntime) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	if req.Body != nil {
		req.Body = io.NopCloser(req.Body) // It must outlast a refusal. The proxy closes it.
	}
	for {
		resp, refusal := d.sandboxes.Transport(d.ref, runtimePort).RoundTrip(req)
		if !errors.Is(refusal, reach.ErrRefused) {
			return resp, refusal
		}
		pod, err := d.sandboxes.Pod(req.Context(), d.ref)
		if err != nil {
			return nil, err
		}
		if !mayYetListen(pod, time.Now()) {
			return d.askAgent(req, refusal)
		}
		time.Sleep(retryInterval)
	}
}

func (d defaultRuntime) askAgent(req *http.Request, refusal error) (*http.Response, error) {
	req.URL.Path, req.URL.RawPath = agentPrefix+req.URL.Path, agentPrefix+req.URL.EscapedPath()
	resp, err := d.sandboxes.AgentTransport(d.ref).RoundTrip(req)
	if errors.Is(err, paddock.ErrNoAgent) {
		return nil, refusal
	}
	return resp, err
}

// mayYetListen reports whether a container that declares runtimePort has only just started.
func mayYetListen(pod *corev1.Pod, now time.Time) bool {
	if pod.Annotations[paddockv1.SnapshotAnnotation] != "" {
		return false // Its processes started long ago.
	}
	for _, container := range pod.Spec.Containers {
		if !slices.ContainsFunc(container.Ports, func(p corev1.ContainerPort) bool { return p.ContainerPort == runtimePort }) {
			continue
		}
		for _, status := range pod.Status.ContainerStatuses {
			// The start is by the node's clock, which may be ahead.
			if running := status.State.Running; status.Name == container.Name && running != nil {
				return now.Sub(running.StartedAt.Time).Abs() < startGrace
			}
		}
	}
	return false
}
