package cli

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/log"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	"paddock.dev/paddock/internal/local"
)

func newUpCommand(p *program) *cobra.Command {
	opts := local.Options{Out: p.Out, OnLoss: func(sb *agentsv1.Sandbox) {
		fmt.Fprintf(p.Out, "Sandbox %s/%s %s\n", sb.Namespace, sb.Name, oneLine(sb.Loss().String()))
	}}
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run all of Paddock on this machine",
		Long: `Run all of Paddock on this machine, as root, in the foreground.

Ctrl-C pauses every running sandbox, and the next "paddock up" resumes them.
A second Ctrl-C stops waiting, and leaves the rest running.

"paddock doctor" says whether the machine can run it, and "paddock env" tells clients how to connect.`,
		Example: `  paddock up
  paddock up --data-dir /srv/paddock --listen 127.0.0.1:8070`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, _, err := p.logs.parse(); err != nil {
				return err
			}
			// With no logger, controller-runtime prints a stack trace if a start takes more than 30 s.
			log.SetLogger(logr.Discard())
			opts.LogFlags = []string{"--log-format=" + p.logs.format, "--log-level=" + p.logs.level}
			ctx, forceCtx, release := interruptions(context.WithoutCancel(cmd.Context()))
			defer release()
			return local.Up(ctx, forceCtx, opts)
		},
	}
	addMachineFlags(cmd, &opts)
	addLogFlags(cmd, &p.logs)
	return cmd
}

func addMachineFlags(cmd *cobra.Command, opts *local.Options) {
	addDataDirFlag(cmd, &opts.DataDir)
	flags := cmd.Flags()
	flags.StringVar(&opts.Listen, "listen", "127.0.0.1:7070", "loopback `address` for clients; TLS is on the next port, and port 0 picks free ones")
	addExposureFlags(cmd, &opts.BehindTLSProxy, &opts.SandboxDomain)
	flags.StringVar(&opts.Bucket, "bucket", "", "`URL` of a bucket to upload snapshots to: s3://, gs://, azblob:// or file://")
	addIntervalFlag(cmd, &opts.CheckpointInterval)
	flags.TextVar(&opts.PodCIDR, "pod-cidr", netip.Prefix{}, "`network` of Pods, set at the first start (default: a free /20 of 10.128.0.0/9)")
	flags.TextVar(&opts.ServiceCIDR, "service-cidr", netip.Prefix{}, "`network` of Services, set at the first start (default: a free /20 of 10.128.0.0/9)")
}

func addDataDirFlag(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVar(dir, "data-dir", local.DefaultDataDir(), "`directory` that holds all state; $PADDOCK_DATA_DIR sets the default")
	cobra.CheckErr(cmd.MarkFlagDirname("data-dir"))
}

// interruptions returns a context that the first signal to stop ends, and one that only a further
// Ctrl-C ends. A closing terminal or a service manager may well send the other signals twice.
func interruptions(ctx context.Context) (first, second context.Context, release func()) {
	signals := make(chan os.Signal, 4)
	// With SIGPIPE caught, losing the reader of the output does not cut the pausing short.
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGPIPE)
	if !signal.Ignored(syscall.SIGHUP) { // As under nohup.
		signal.Notify(signals, syscall.SIGHUP)
	}
	second, endSecond := context.WithCancel(ctx)
	first, endFirst := context.WithCancel(second)
	go func() {
		for received := range signals {
			switch {
			case received == os.Interrupt && first.Err() != nil:
				endSecond()
			case received != syscall.SIGPIPE:
				endFirst()
			}
		}
	}()
	return first, second, func() {
		signal.Stop(signals)
		close(signals)
		endFirst()
		endSecond()
	}
}

func newEnvCommand(p *program) *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:               "env",
		Short:             `Print the shell variables that point clients at "paddock up"`,
		Example:           `  eval "$(paddock env)"`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			variables, err := local.Environment(dir)
			if err != nil {
				return err
			}
			for _, variable := range variables {
				if _, err := fmt.Fprintln(p.Out, variable.Export()); err != nil {
					return err
				}
			}
			return nil
		},
	}
	addDataDirFlag(cmd, &dir)
	return cmd
}
