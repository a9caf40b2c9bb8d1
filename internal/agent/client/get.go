package agentclient

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"paddock.dev/paddock/internal/agent/wire"
)

// Head returns the first bytes of a file in the container.
func (c *Client) Head(ctx context.Context, path string, limit int64) ([]byte, error) {
	return c.get(ctx, "/files?"+url.Values{"path": {path}}.Encode(), limit)
}

// AwaitQuiet returns once the agent has no call under way.
func (c *Client) AwaitQuiet(ctx context.Context) error {
	_, err := c.get(ctx, wire.QuietPath, 0)
	return err
}

func (c *Client) get(ctx context.Context, target string, limit int64) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://agent"+target, nil)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("GET %s: %s", target, response.Status)
	}
	return io.ReadAll(io.LimitReader(response.Body, limit))
}
