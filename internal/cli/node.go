package cli

import (
	"errors"
	"net/netip"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/node"
)

func newNodeCommand(p *program) *cobra.Command {
	var cfg node.Config
	cmd := &cobra.Command{
		Use:   "node",
		Short: `Run just a node; "up" and "install" do this for you`,
		Long: `Register this machine as a node of a cluster, and run its Pods on gVisor.

"paddock up" and "paddock install" do this for you. Sandboxes outlive the command, and its next
run adopts them.`,
		Args: cobra.NoArgs,
	}
	complete := addNodeFlags(p, cmd, &cfg)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := complete(); err != nil {
			return err
		}
		return node.Run(cmd.Context(), cfg)
	}
	flags := cmd.Flags()
	flags.StringVar(&cfg.Name, "name", "", "name of the Node")
	flags.StringVar(&cfg.RuntimeDir, "runtime-dir", "", "directory that holds runsc and the agent")
	flags.StringArrayVar(&cfg.Imports, "import", nil, "image archive to load (repeatable)")
	flags.StringVar(&cfg.Listen, "listen", "", "address at which the API server and Paddock's server reach the node")
	flags.StringVar(&cfg.ProbeListen, "probe-listen", "", "address for /healthz and /readyz alone")
	flags.StringVar(&cfg.CertFile, "tls-cert", "", "the node's certificate")
	flags.StringVar(&cfg.KeyFile, "tls-key", "", "the certificate's key")
	flags.StringVar(&cfg.ClientCAFile, "client-ca", "", "CA whose client certificates give access to any Pod")
	flags.StringVar(&cfg.PeerCertFile, "peer-cert", "", "client certificate for system:node:NAME, to fetch snapshots from other nodes")
	flags.StringVar(&cfg.PeerKeyFile, "peer-key", "", "that certificate's key")
	flags.StringVar(&cfg.PeerCAFile, "peer-ca", "", "CAs of every node's --peer-cert and --tls-cert")
	cmd.MarkFlagsRequiredTogether("peer-cert", "peer-key", "peer-ca")
	flags.TextVar(&cfg.PodCIDR, "pod-cidr", netip.Prefix{}, "addresses for the node's Pods")
	flags.TextVar(&cfg.ServiceCIDR, "service-cidr", netip.Prefix{}, "addresses of the cluster's Services")
	flags.Uint16Var(&cfg.APIPort, "api-port", 0, "port of the gateway address at which Pods reach the API server")
	for _, name := range []string{"name", "runtime-dir", "listen", "tls-cert", "tls-key", "client-ca", "pod-cidr", "service-cidr", "cluster-dns"} {
		cobra.CheckErr(cmd.MarkFlagRequired(name))
	}
	return cmd
}

// addNodeFlags adds the flags of every kind of node. Once they are parsed, complete fills in cfg.
func addNodeFlags(p *program, cmd *cobra.Command, cfg *node.Config) (complete func() error) {
	memory := resource.QuantityValue{Quantity: resource.MustParse("2Gi")}
	disk := resource.QuantityValue{Quantity: resource.MustParse("10Gi")}
	flags := cmd.Flags()
	flags.StringVar(&cfg.DataDir, "data-dir", "", "directory for images, snapshots and volumes")
	flags.StringVar(&cfg.Bucket, "bucket", "", "URL of a bucket to upload snapshots to: s3://, gs://, azblob:// or file://")
	flags.TextVar(&cfg.DNS.Server, "cluster-dns", netip.Addr{}, "address of the cluster's DNS")
	flags.StringVar(&cfg.DNS.Domain, "cluster-domain", "cluster.local", "the cluster's DNS domain")
	flags.Var(&memory, "default-memory", "memory limit of a Pod that sets none")
	flags.Var(&disk, "default-disk", "limit on a container's root filesystem, and on an emptyDir, that sets none")
	flags.IntVar(&cfg.ForkLimit, "fork-limit", 128, "maximum number of children in one fork")
	flags.DurationVar(&cfg.ForkLease, "fork-lease", time.Hour, "lease of a fork's child that is given none")
	var interval string
	addIntervalFlag(cmd, &interval)
	addLogFlags(cmd, &p.logs)
	cobra.CheckErr(cmd.MarkFlagRequired("data-dir"))
	return func() (err error) {
		if cfg.Defaults.MemoryBytes, cfg.Defaults.DiskBytes = memory.Value(), disk.Value(); min(memory.Value(), disk.Value()) <= 0 {
			return errors.New("--default-memory and --default-disk must be positive")
		}
		cfg.Defaults.CheckpointInterval, _ = paddockv1.ParseCheckpointInterval(interval) // The flag has checked it.
		cfg.Kube, err = p.becomeDaemon()
		return err
	}
}

func addIntervalFlag(cmd *cobra.Command, interval *string) {
	*interval = "1m"
	cmd.Flags().Var((*intervalValue)(interval), "checkpoint-interval", `most work that a crash may cost a sandbox that does not say, or "off"`)
}
