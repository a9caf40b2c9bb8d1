package cli

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"paddock.dev/paddock/internal/telemetry"
	"paddock.dev/paddock/internal/version"
)

// logOptions are a daemon's --log-format and --log-level.
type logOptions struct{ format, level string }

func addLogFlags(cmd *cobra.Command, o *logOptions) {
	cmd.Flags().StringVar(&o.format, "log-format", cmp.Or(os.Getenv("PADDOCK_LOG_FORMAT"), "text"), "`format` of the logs: text or json; $PADDOCK_LOG_FORMAT sets the default")
	cmd.Flags().StringVar(&o.level, "log-level", cmp.Or(os.Getenv("PADDOCK_LOG_LEVEL"), "info"), "lowest `level` to log: debug, info or error; $PADDOCK_LOG_LEVEL sets the default")
}

// parse offers no level below debug, where client-go would log the bodies of Secrets.
func (o logOptions) parse() (json bool, level slog.Level, err error) {
	level, ok := map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "error": slog.LevelError}[o.level]
	switch {
	case !ok:
		err = fmt.Errorf("unknown log level %q: use debug, info or error", o.level)
	case o.format != "text" && o.format != formatJSON:
		err = fmt.Errorf("unknown log format %q: use text or json", o.format)
	}
	return o.format == formatJSON, level, err
}

// becomeDaemon sends structured logs to stderr, and returns the credentials of --kubeconfig or else
// of the Pod. A daemon never picks up a user's.
func (p *program) becomeDaemon() (*rest.Config, error) {
	json, level, err := p.logs.parse()
	if err != nil {
		return nil, err
	}
	telemetry.SetLogs(p.ErrOut, json, level)
	slog.Info("Starting", "version", version.String())
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
		&clientcmd.ClientConfigLoadingRules{ExplicitPath: p.kubeconfig}, &clientcmd.ConfigOverrides{}).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("loading the kubeconfig: %w", err)
	}
	return config, nil
}
