package cli

import (
	"net/netip"

	"github.com/spf13/cobra"

	"paddock.dev/paddock/internal/install"
	"paddock.dev/paddock/internal/node/hosted"
	"paddock.dev/paddock/internal/version"
)

// These commands run in the Pods that "paddock install" leads to.

func newOperatorCommand(p *program) *cobra.Command {
	release := install.Release{Version: version.String()}
	cmd := &cobra.Command{
		Use:    "operator",
		Short:  "Keep the cluster's Installation at this program's version",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := p.becomeDaemon()
			if err != nil {
				return err
			}
			return install.Operate(cmd.Context(), config, release)
		},
	}
	cmd.Flags().StringVar(&release.Image, "image", "", "the image that this program is from")
	addLogFlags(cmd, &p.logs)
	cobra.CheckErr(cmd.MarkFlagRequired("image"))
	return cmd
}

func newHostedNodeCommand(p *program) *cobra.Command {
	var cfg hosted.Config
	run := &cobra.Command{Use: "run", Short: "Run the node", Args: cobra.NoArgs}
	flags := run.Flags()
	flags.StringVar(&cfg.HostName, "host", "", "name of the kubelet's Node")
	flags.TextVar(&cfg.Address, "address", netip.Addr{}, "the host's address")
	flags.Uint16Var(&cfg.Port, "port", 0, "port of the node's API")
	flags.StringVar(&cfg.KeyDir, "key-dir", "", "directory for the node's keys")
	flags.StringVar(&cfg.Node.ClientCAFile, "server-ca", "", "CA that signed the certificate of Paddock's server")
	flags.Int64Var(&cfg.Host.SharePercent, "share", 0, "percentage of the host that the node offers")
	flags.TextVar(&cfg.Host.ClusterCIDR, "cluster-cidr", netip.Prefix{}, "addresses of all sandboxes")
	for _, name := range []string{"host", "address", "port", "key-dir", "server-ca", "share", "cluster-cidr"} {
		cobra.CheckErr(run.MarkFlagRequired(name))
	}
	complete := addNodeFlags(p, run, &cfg.Node)
	run.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := complete(); err != nil {
			return err
		}
		return hosted.Run(cmd.Context(), cfg)
	}

	remove := &cobra.Command{
		Use:   "remove",
		Short: "End the node's sandboxes, and delete its data and its network",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return hosted.Remove(cmd.Context(), cfg.Node.DataDir) },
	}
	remove.Flags().StringVar(&cfg.Node.DataDir, "data-dir", "", "the node's data directory")
	cobra.CheckErr(remove.MarkFlagRequired("data-dir"))

	cmd := &cobra.Command{Use: "hosted-node", Short: "Be a node on a host that has a kubelet", Hidden: true}
	cmd.AddCommand(run, remove)
	return cmd
}
