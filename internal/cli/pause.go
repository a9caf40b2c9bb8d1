package cli

import (
	"github.com/spf13/cobra"

	paddock "paddock.dev/paddock/client"
)

func newPauseCommand(p *program) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pause NAME",
		Short: "Save a sandbox's memory and files to disk, and stop it",
		Long: `Save a sandbox's memory and files to disk, and stop it. It then takes no memory or CPU, until
"paddock resume" continues its processes. If saving fails, it keeps running.`,
		Example:           `  paddock pause dev`,
		GroupID:           groupSandboxes,
		Args:              oneName,
		ValidArgsFunction: p.completeSandbox,
	}
	out := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, key, err := p.connectTo(args[0])
		if err != nil {
			return err
		}
		if err := c.verbs.Pause(cmd.Context(), key); err != nil {
			return err
		}
		paused := ref{sandboxKind, key.Name}
		sb, err := c.result(cmd.Context(), out, paused)
		if err != nil {
			return err
		}
		return out.print(p.Out, sb, paused.did("paused"))
	}
	return cmd
}

func newResumeCommand(p *program) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume NAME",
		Short: "Start a paused sandbox where it stopped",
		Long: `Start a paused sandbox where it stopped, and return once commands can run in it.

Its processes continue, but their connections to the outside are reset.`,
		Example:           `  paddock resume dev`,
		GroupID:           groupSandboxes,
		Args:              oneName,
		ValidArgsFunction: p.completeSandbox,
	}
	out := addOutputFlag(cmd)
	discard := cmd.Flags().Bool("discard", false, "give up the saved memory and files, and start afresh")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, key, err := p.connectTo(args[0])
		if err != nil {
			return err
		}
		var edits []paddock.Edit
		if *discard {
			edits = append(edits, paddock.Discard)
		}
		sb, err := c.verbs.Resume(cmd.Context(), key, edits...)
		if err != nil {
			return err
		}
		return out.print(p.Out, sb, ref{sandboxKind, key.Name}.did("resumed"))
	}
	return cmd
}
