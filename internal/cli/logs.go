package cli

import (
	"io"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
)

func newLogsCommand(p *program) *cobra.Command {
	var (
		t    target
		opts corev1.PodLogOptions
		tail int64
	)
	cmd := &cobra.Command{
		Use:   "logs NAME",
		Short: "Print the output of a sandbox's main command",
		Long: `Print the output of a sandbox's main command, the one that it was created with.

What "paddock exec" runs is not logged. A paused sandbox has no Pod, and so no log.`,
		Example:           "  paddock logs -f --tail 20 dev",
		GroupID:           groupSandboxes,
		Args:              oneName,
		ValidArgsFunction: p.completeSandbox,
		RunE: func(cmd *cobra.Command, args []string) error {
			if tail < -1 {
				return usageError(cmd, "--tail must be a number of lines, or -1 for all")
			}
			if tail >= 0 {
				opts.TailLines = &tail
			}
			c, key, err := p.connectTo(args[0])
			if err != nil {
				return err
			}
			t.sandbox = key.Name
			var log io.ReadCloser
			err = c.reach(cmd.Context(), t, func(pod, container string) (err error) {
				opts.Container = container
				log, err = c.core.Pods(c.namespace).GetLogs(pod, &opts).Stream(cmd.Context())
				return err
			})
			if err != nil {
				return err
			}
			defer log.Close()
			_, err = io.Copy(p.Out, log)
			return err
		},
	}
	cmd.Flags().BoolVarP(&opts.Follow, "follow", "f", false, "keep printing as more is written")
	cmd.Flags().BoolVarP(&opts.Previous, "previous", "p", false, "print the output from before the last restart")
	cmd.Flags().Int64Var(&tail, "tail", -1, "print only the last lines, this many; -1 prints all")
	addContainerFlag(cmd, &t)
	return cmd
}
