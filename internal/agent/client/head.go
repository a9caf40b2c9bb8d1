package agentclient

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

// Head returns the first bytes of a file in the container.
func (c *Client) Head(ctx context.Context, path string, limit int64) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://agent/files?"+url.Values{"path": {path}}.Encode(), nil)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("reading %s: %s", path, response.Status)
	}
	return io.ReadAll(io.LimitReader(response.Body, limit))
}
