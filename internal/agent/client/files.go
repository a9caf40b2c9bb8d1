package agentclient

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"

	"connectrpc.com/connect"

	"paddock.dev/paddock/internal/agent/gen/filesystempb"
	"paddock.dev/paddock/internal/agent/wire"
)

// Download returns the content of a file. If there is none, the error is fs.ErrNotExist.
func (c *Client) Download(ctx context.Context, path string) (io.ReadCloser, error) {
	return c.request(ctx, http.MethodGet, "/files?path="+url.QueryEscape(path), nil)
}

// Head returns the first bytes of a file.
func (c *Client) Head(ctx context.Context, path string, limit int64) ([]byte, error) {
	content, err := c.Download(ctx, path)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(io.LimitReader(content, limit))
}

// Upload writes a file and makes its parents. The file gets its name only once it is whole.
func (c *Client) Upload(ctx context.Context, path string, content io.Reader) error {
	draft := path + "." + rand.Text()
	reply, err := c.request(ctx, http.MethodPost, "/files?path="+url.QueryEscape(draft), content)
	if err != nil {
		return err
	}
	_, _ = io.CopyN(io.Discard, reply, wire.MaxReplyBytes) // So that the connection is used again.
	reply.Close()
	_, err = c.Filesystem.Move(ctx, connect.NewRequest(&filesystempb.MoveRequest{Source: draft, Destination: path}))
	return err
}

func (c *Client) request(ctx context.Context, method, target string, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://agent"+target, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/octet-stream")
	response, err := c.http.Transport.RoundTrip(request) // A client would follow redirects.
	if err != nil {
		return nil, err
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return nil, fmt.Errorf("%s %s: %w", method, target, fs.ErrNotExist)
	}
	var refusal struct{ Message string }
	_ = json.NewDecoder(io.LimitReader(response.Body, wire.MaxReplyBytes)).Decode(&refusal) // The status says enough.
	return nil, fmt.Errorf("%s %s: %s", method, target, cmp.Or(refusal.Message, response.Status))
}
