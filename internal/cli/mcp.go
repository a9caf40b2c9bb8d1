package cli

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/remotecommand"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	agentclient "paddock.dev/paddock/internal/agent/client"
	"paddock.dev/paddock/internal/server/mcp"
)

func newMCPCommand(p *program) *cobra.Command {
	return &cobra.Command{
		Use:   "mcp",
		Short: "Offer sandboxes to a model, as an MCP server",
		Long: `Speak the Model Context Protocol on standard input and output, for an MCP client to start.

Its tools create, run commands in, fork, pause and delete sandboxes, with the rights of your
kubeconfig and in its namespace. The front door serves the same tools at /mcp, for an API key.`,
		Example: `  paddock mcp --namespace agents`,
		GroupID: groupSandboxes,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := p.connect()
			if err != nil {
				return err
			}
			return mcp.New(c, c.execForMCP).Serve(cmd.Context(), c.namespace, p.In, p.Out)
		},
	}
}

func (c *cluster) execForMCP(ctx context.Context, sb *agentsv1.Sandbox, cmd agentclient.Command) (int, error) {
	err := c.exec(ctx, target{sandbox: sb.Name}, cmd.Args,
		remotecommand.StreamOptions{Stdin: cmd.Stdin, Stdout: cmp.Or(cmd.Stdout, io.Discard), Stderr: cmd.Stderr})
	if code, exited := errors.AsType[exitCode](err); exited {
		return int(code), nil
	}
	return 0, err
}
