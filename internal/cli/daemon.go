package cli

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"paddock.dev/paddock/internal/controller/claim"
	"paddock.dev/paddock/internal/server"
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

func newServerCommand(p *program) *cobra.Command {
	var cfg server.Config
	cmd := &cobra.Command{
		Use:   "server",
		Short: `Run just the server; "up" and "install" do this for you`,
		Long: `Run the controllers, and serve the sandbox verbs, the router and E2B's API.

"paddock up" and "paddock install" do this for you.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if cfg.Kube, err = p.becomeDaemon(); err != nil {
				return err
			}
			return server.Run(cmd.Context(), cfg)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&cfg.ClusterDomain, "cluster-domain", "cluster.local", "DNS domain of the cluster")
	flags.StringSliceVar(&cfg.ClaimLabelDomains, "claim-label-domains", []string{claim.DefaultLabelDomain}, "domains of the labels that a claim may give its Pod")
	flags.StringVar(&cfg.Bucket, "bucket", "", "URL of the nodes' bucket, to remove deleted snapshots from")
	flags.BoolVar(&cfg.Compositions, "compositions", true, "run the controllers of composite resources, unless the cluster has Crossplane")
	flags.BoolVar(&cfg.Gateway, "gateway", true, "serve the gRPC API for apps")
	flags.BoolVar(&cfg.Maintenance, "maintenance", true, "approve MaintenanceRequests, and drain nodes")
	flags.StringVar(&cfg.WebhookAddress, "webhook-address", "", "`host:port` at which the API server reaches --tls-listen, so that evictions keep sandboxes")
	flags.StringVar(&cfg.TLSCA, "tls-ca", "", "file of the CA that signed --tls-cert, for --webhook-address")
	flags.StringVar(&cfg.Listen, "listen", "127.0.0.1:7070", "address for plain HTTP")
	addExposureFlags(cmd, &cfg.BehindTLSProxy, &cfg.SandboxDomain)
	flags.StringVar(&cfg.ConsoleURL, "console-url", "", "`URL` at which browsers reach the server, for the console's links (default: the one that the CLI used)")
	flags.StringVar(&cfg.ProbeListen, "probe-listen", "", "address for /healthz and /readyz alone")
	flags.BoolVar(&cfg.LeaderElect, "leader-elect", false, "run the controllers only while this replica is the leader")
	flags.StringVar(&cfg.TLSListen, "tls-listen", "127.0.0.1:7443", "address for the Kubernetes API with the sandbox verbs")
	flags.StringVar(&cfg.TLSCert, "tls-cert", "", "certificate file for --tls-listen")
	flags.StringVar(&cfg.TLSKey, "tls-key", "", "key file for --tls-cert")
	flags.StringVar(&cfg.NodeCA, "node-ca", "", "file of the CA that signs nodes' certificates")
	flags.StringVar(&cfg.NodeClientCert, "node-client-cert", "", "certificate file to present to nodes")
	flags.StringVar(&cfg.NodeClientKey, "node-client-key", "", "key file for --node-client-cert")
	flags.BoolVar(&cfg.PodMetrics, "pod-metrics", false, `answer "kubectl top pod" for Paddock nodes, in place of metrics-server`)
	addLogFlags(cmd, &p.logs)
	cobra.CheckErr(cmd.MarkFlagRequired("tls-cert"))
	cobra.CheckErr(cmd.MarkFlagRequired("tls-key"))
	return cmd
}

func addExposureFlags(cmd *cobra.Command, behindTLSProxy *bool, domain *string) {
	cmd.Flags().BoolVar(behindTLSProxy, "behind-tls-proxy", false, "let --listen be beyond loopback, since a proxy in front provides TLS")
	cmd.Flags().StringVar(domain, "sandbox-domain", "", "`domain[:port]` under which a sandbox's port is PORT-ID.domain (default: localhost, on the caller's port)")
}
