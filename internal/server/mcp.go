package server

import (
	"context"
	"net/http"

	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	agentclient "paddock.dev/paddock/internal/agent/client"
	"paddock.dev/paddock/internal/server/keys"
	"paddock.dev/paddock/internal/server/mcp"
	"paddock.dev/paddock/internal/server/reach"
)

// newMCP returns a function that puts the MCP tools before a handler. They answer once synced is closed.
func newMCP(cache client.Reader, synced <-chan struct{}, direct client.WithWatch, sandboxes *reach.Client) func(http.Handler) http.Handler {
	tools := mcp.New(direct, func(ctx context.Context, sb *agentsv1.Sandbox, cmd agentclient.Command) (int, error) {
		return sandboxes.Agent(reach.RefTo(sb)).Exec(ctx, cmd)
	})
	namespaceOf := func(ctx context.Context, key string) (string, error) {
		select {
		case <-synced:
			return keys.Checker{Cache: cache, Live: direct}.Namespace(ctx, key)
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
	return func(next http.Handler) http.Handler { return tools.Before(next, namespaceOf) }
}
