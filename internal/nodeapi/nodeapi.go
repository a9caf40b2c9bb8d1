// Package nodeapi is how the server reaches into sandboxes: a tunnel through the Pod's node, over
// mutual TLS. The node trusts whoever holds a client certificate, so callers check permissions first.
package nodeapi

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/agent/wire"
)

const (
	// TunnelRoute is the node's route. The port is a number, or Agent.
	TunnelRoute = "GET /tunnel/{namespace}/{pod}/{uid}/{port}"

	// Agent stands for the port of the agent in a Pod's first container, which no number reaches.
	Agent = "agent"

	// TunnelProtocol is the value of the Upgrade header.
	TunnelProtocol = "paddock-tunnel"
)

var (
	// ErrNotRunning means that the Pod is gone, or is not running at the moment.
	ErrNotRunning = errors.New("the sandbox is not running")
	// ErrRefused means that nothing in the sandbox listens on the port.
	ErrRefused = errors.New("nothing listens there")
)

// Dialer opens tunnels.
type Dialer struct {
	// Nodes reads Node objects, best from a cache.
	Nodes client.Reader
	// TLS holds the client certificate, and the authority that signs the nodes'.
	TLS *tls.Config
}

// DialAgent connects to the agent of a Pod's first container. Its caller can run any command there.
func (d *Dialer) DialAgent(ctx context.Context, pod *corev1.Pod) (net.Conn, error) {
	return d.dial(ctx, pod, Agent)
}

// Dial connects to a server in a Pod, on the Pod's address or its loopback.
func (d *Dialer) Dial(ctx context.Context, pod *corev1.Pod, port uint16) (net.Conn, error) {
	return d.dial(ctx, pod, strconv.Itoa(int(port)))
}

func (d *Dialer) dial(ctx context.Context, pod *corev1.Pod, port string) (net.Conn, error) {
	address, err := d.address(ctx, pod.Spec.NodeName)
	if err != nil {
		return nil, err
	}
	raw, err := (&tls.Dialer{Config: d.TLS}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("reaching node %s: %w", pod.Spec.NodeName, err)
	}
	request := &http.Request{
		URL:    (&url.URL{Scheme: "https", Host: address, Path: "/tunnel"}).JoinPath(pod.Namespace, pod.Name, string(pod.UID), port),
		Header: http.Header{"Connection": {"Upgrade"}, "Upgrade": {TunnelProtocol}},
	}
	var refusal error
	tunnel, err := wire.OpenTunnel(ctx, raw, request, func(response *http.Response) error {
		refusal = tunnelRefusal(response, pod.Spec.NodeName, port)
		return refusal
	})
	if err != nil {
		return nil, cmp.Or(refusal, fmt.Errorf("reaching node %s: %w", pod.Spec.NodeName, err))
	}
	return tunnel, nil
}

// tunnelRefusal is nil if the node has opened the tunnel.
func tunnelRefusal(response *http.Response, node, port string) error {
	switch response.StatusCode {
	case http.StatusSwitchingProtocols:
		return nil
	case http.StatusNotFound, http.StatusConflict:
		return ErrNotRunning
	case http.StatusBadGateway:
		return fmt.Errorf("port %s: %w", port, ErrRefused)
	}
	message := refusalOf(response).message
	if code := response.StatusCode; code == http.StatusTooManyRequests || code == http.StatusServiceUnavailable {
		return apierrors.NewTooManyRequests(fmt.Sprintf("on node %s, %s", node, message), 1)
	}
	return errors.New(message)
}

func (d *Dialer) address(ctx context.Context, name string) (string, error) {
	var node corev1.Node
	if err := d.Nodes.Get(ctx, client.ObjectKey{Name: name}, &node); err != nil {
		return "", err
	}
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			return net.JoinHostPort(address.Address, strconv.Itoa(int(node.Status.DaemonEndpoints.KubeletEndpoint.Port))), nil
		}
	}
	return "", fmt.Errorf("node %s has no address", name)
}

// statusError is a node's answer to a request that it refused.
type statusError struct {
	code    int
	message string
}

func (e *statusError) Error() string {
	return fmt.Sprintf("%d %s: %s", e.code, http.StatusText(e.code), e.message)
}

func refusalOf(response *http.Response) *statusError {
	text, _ := io.ReadAll(io.LimitReader(response.Body, 1024))
	return &statusError{response.StatusCode, strings.TrimSpace(string(text))}
}

func route(root string, parts ...string) *url.URL { return (&url.URL{Path: root}).JoinPath(parts...) }

func decodeInto(answer any) func(io.Reader) error {
	return func(body io.Reader) error { return json.NewDecoder(body).Decode(answer) }
}

func (d *Dialer) oneRequest() http.RoundTripper {
	return &http.Transport{TLSClientConfig: d.TLS, DisableKeepAlives: true}
}

// get passes the body of a node's answer to read, or returns a *statusError.
func (d *Dialer) get(ctx context.Context, transport http.RoundTripper, node string, target *url.URL, read func(io.Reader) error) error {
	return d.send(ctx, transport, node, http.MethodGet, target, nil, read)
}

// send is get for any method.
func (d *Dialer) send(ctx context.Context, transport http.RoundTripper, node, method string, target *url.URL, body io.Reader, read func(io.Reader) error) error {
	address, err := d.address(ctx, node)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, method, "https://"+address+target.String(), body)
	if err != nil {
		return err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return refusalOf(response)
	}
	return read(response.Body)
}

// PolicyRoute is the node's route that answers once it enforces policy for a version of a Pod.
const PolicyRoute = "GET /policy/{namespace}/{uid}/{version}"

// AwaitPolicy returns once the Pod's node filters it by these labels or later ones, under every
// NetworkPolicy that was written before the call. It fails with ErrNotRunning if the node has yet
// to hear of the Pod, or has seen it go. An ordinary kubelet cannot be asked, and is not waited for.
func (d *Dialer) AwaitPolicy(ctx context.Context, pod *corev1.Pod) error {
	var node corev1.Node
	if err := d.Nodes.Get(ctx, client.ObjectKey{Name: pod.Spec.NodeName}, &node); err != nil || node.Labels[paddockv1.NodeLabel] != "true" {
		return err
	}
	err := d.get(ctx, d.oneRequest(), node.Name, route("/policy", pod.Namespace, string(pod.UID), pod.ResourceVersion), func(io.Reader) error { return nil })
	refusal, answered := errors.AsType[*statusError](err)
	switch {
	case err == nil:
		return nil
	case !answered:
		return fmt.Errorf("reaching node %s: %w", node.Name, err)
	case refusal.code == http.StatusConflict:
		return ErrNotRunning
	}
	return fmt.Errorf("node %s does not enforce the rules yet: %s", node.Name, refusal.message)
}
