package harness

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"k8s.io/client-go/transport"
)

// MCP is a session of the official MCP client.
type MCP struct{ *mcp.ClientSession }

// ConnectMCP begins a session. An empty version means the newest of the protocol.
func ConnectMCP(ctx context.Context, over mcp.Transport, version string) (MCP, error) {
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(ctx, over, &mcp.ClientSessionOptions{ProtocolVersion: version})
	return MCP{session}, err
}

// MCPOverHTTP is a transport to the server's MCP endpoint, with an API key.
func (p *Paddock) MCPOverHTTP(key string) mcp.Transport {
	return &mcp.StreamableClientTransport{
		Endpoint:   p.Env("E2B_API_URL") + "/mcp",
		HTTPClient: &http.Client{Transport: transport.NewBearerAuthRoundTripper(key, http.DefaultTransport)},
	}
}

// Call calls a tool, and decodes its structured result into out. A tool's error is the error.
func (m MCP) Call(ctx context.Context, tool string, args map[string]any, out any) error {
	result, err := m.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: args})
	if err != nil {
		return err
	}
	if result.IsError {
		return &ToolError{result.Content[0].(*mcp.TextContent).Text}
	}
	encoded, err := json.Marshal(result.StructuredContent)
	return errors.Join(err, json.Unmarshal(encoded, out))
}

// ToolError is a failure that a model gets to read, unlike one of the protocol.
type ToolError struct{ Text string }

func (e *ToolError) Error() string { return e.Text }
