package cli

import (
	"github.com/spf13/cobra"

	"paddock.dev/paddock/internal/server/mcp"
)

func newMCPCommand(p *program) *cobra.Command {
	return &cobra.Command{
		Use:   "mcp",
		Short: "Offer sandboxes to a model, as an MCP server",
		Long: `Speak the Model Context Protocol on standard input and output, for an MCP client to start.

Its tools create, run commands in, fork, pause and delete sandboxes, with the permissions of your
kubeconfig and in its namespace. The server serves the same tools at /mcp, for an API key.`,
		Example: `  paddock mcp --namespace agents`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := p.connect()
			if err != nil {
				return err
			}
			return mcp.New(c.verbs).Serve(cmd.Context(), c.namespace, p.In, p.Out)
		},
	}
}
