package cli

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"paddock.dev/paddock/internal/kube"
)

func newLogsCommand(p *program) *cobra.Command {
	var (
		opts corev1.PodLogOptions
		tail int64
	)
	cmd := &cobra.Command{
		Use:   "logs NAME",
		Short: "Print the output of a sandbox's main command",
		Long: `Print the output of a sandbox's main command, the one that it was created with.

What "paddock exec" runs is not logged. A paused sandbox has no Pod, and so no log.`,
		Example:           "  paddock logs -f --tail 20 dev",
		Args:              sandboxKind.oneName,
		ValidArgsFunction: p.completeFirst(sandboxKind),
		RunE: func(cmd *cobra.Command, args []string) error {
			if tail < -1 {
				return usageError(cmd, "--tail must be a number of lines, or -1 for all")
			}
			if tail >= 0 {
				opts.TailLines = &tail
			}
			c, key, err := p.connectTo(sandboxKind, args[0])
			if err != nil {
				return err
			}
			sb, err := c.verbs.Get(cmd.Context(), key)
			if err != nil {
				return err
			}
			pod, err := kube.Find[corev1.Pod](cmd.Context(), c, key.Namespace, sb.PodName())
			if err != nil {
				return err
			}
			if pod == nil || !metav1.IsControlledBy(pod, sb) {
				return cmp.Or(whyNotRunning(sb), fmt.Errorf("sandbox %q has no Pod", sb.Name))
			}
			opts.Container = cmp.Or(opts.Container, pod.Spec.Containers[0].Name)
			core, err := corev1client.NewForConfig(c.config)
			if err != nil {
				return err
			}
			log, err := core.Pods(key.Namespace).GetLogs(pod.Name, &opts).Stream(cmd.Context())
			if err != nil {
				return cmp.Or(whyNotRunning(sb), err)
			}
			defer log.Close()
			_, err = io.Copy(p.Out, log)
			return err
		},
	}
	cmd.Flags().BoolVarP(&opts.Follow, "follow", "f", false, "keep printing as more is written")
	cmd.Flags().BoolVarP(&opts.Previous, "previous", "p", false, "print the output from before the last restart")
	cmd.Flags().Int64Var(&tail, "tail", -1, "print only the last lines, this many; -1 prints all")
	addContainerFlag(cmd, &opts.Container)
	return cmd
}
