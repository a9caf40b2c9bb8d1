// Package agentclient talks to the agent in a container.
package agentclient

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"connectrpc.com/connect"

	"paddock.dev/paddock/internal/agent/gen/agentv1"
	"paddock.dev/paddock/internal/agent/gen/filesystempb"
	"paddock.dev/paddock/internal/agent/gen/processpb"
	"paddock.dev/paddock/internal/agent/wire"
)

// Port is where the agent of a Pod's first container listens.
const Port = 49983

// Path is where every container on a Paddock node has the agent's program.
const Path = "/.paddock/agent"

// Client calls one agent. It is safe for concurrent use.
type Client struct {
	Container  agentv1.ContainerClient
	Process    processpb.ProcessClient
	Filesystem filesystempb.FilesystemClient

	dial func(context.Context) (net.Conn, error)
	http *http.Client
}

// New returns a client that reaches its agent through dial, when it first needs to.
func New(dial func(context.Context) (net.Conn, error)) *Client {
	// HTTP/1.1 answers a first call with no handshake, and gives each stream its own flow control.
	return Over(&http.Transport{
		DialContext:         func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
		DisableCompression:  true,
		MaxIdleConnsPerHost: 4,
		IdleConnTimeout:     30 * time.Second,
	}, dial)
}

// Over returns a client that makes its calls through transport, and its tunnels through dial.
func Over(transport http.RoundTripper, dial func(context.Context) (net.Conn, error)) *Client {
	const base = "http://agent"
	httpClient := &http.Client{Transport: transport}
	plain := connect.WithAcceptCompression("gzip", nil, nil)
	// What runs in a sandbox may have taken over its agent, so replies are bounded.
	bounded := connect.WithReadMaxBytes(64 << 20)
	return &Client{
		Container:  agentv1.NewContainerClient(httpClient, base, plain, bounded),
		Process:    processpb.NewProcessClient(httpClient, base, plain, bounded),
		Filesystem: filesystempb.NewFilesystemClient(httpClient, base, plain, bounded),
		dial:       dial,
		http:       httpClient,
	}
}

// Close closes idle connections. Calls under way go on, and later ones dial afresh.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// ErrRefused means that nothing in the sandbox listens on the port.
var ErrRefused = errors.New("connection refused inside the sandbox")

// DialLocal connects to a port on the sandbox's loopback, as wire.OpenTunnel describes.
func (c *Client) DialLocal(ctx context.Context, port int) (net.Conn, error) {
	conn, err := c.dial(ctx)
	if err != nil {
		return nil, fmt.Errorf("reaching the agent: %w", err)
	}
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Host: fmt.Sprint("localhost:", port)}}
	conn, err = wire.OpenTunnel(ctx, conn, request, func(response *http.Response) error {
		switch response.StatusCode {
		case http.StatusOK:
			return nil
		case http.StatusBadGateway:
			return ErrRefused
		}
		return fmt.Errorf("the agent answered %s", response.Status)
	})
	if err != nil {
		return nil, fmt.Errorf("connecting to port %d: %w", port, err)
	}
	return conn, nil
}
