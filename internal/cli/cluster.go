package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	clusters "paddock.dev/paddock/internal/gateway/cluster"
)

// maxKubeconfig is the most that a Secret holds.
const maxKubeconfig = 1 << 20

func newClusterCommand(p *program) *cobra.Command {
	return newParentCommand("cluster", "Manage the remote clusters that apps can be deployed to", newClusterAddCommand(p), newClusterLsCommand(p), newClusterRmCommand(p))
}

// connectForApps is connect for a client that knows the kinds of apps.
func (p *program) connectForApps() (*clusters.Client, error) {
	c, err := p.connect()
	if err != nil {
		return nil, err
	}
	return clusters.Connect(c.config)
}

// onCluster hides an error's identity, lest it be explained as one of the kubeconfig's cluster.
func onCluster(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cluster %q: %s", name, err.Error())
}

func newClusterAddCommand(p *program) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "add NAME KUBECONFIG",
		Short:   `Store a cluster's kubeconfig ("-" is the standard input)`,
		Example: "  kubectl --context east config view --minify --flatten | paddock cluster add east -",
		Args:    asInUse,
	}
	context := cmd.Flags().String("from-context", "", "context of KUBECONFIG to store (default: its current one)")
	replace := cmd.Flags().Bool("replace", false, "replace a cluster with this name")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		k, err := readInput(p, args[1], func(r io.Reader) (*clusters.Kubeconfig, error) {
			text, err := io.ReadAll(io.LimitReader(r, maxKubeconfig+1))
			if err != nil {
				return nil, err
			} else if len(text) > maxKubeconfig {
				return nil, errors.New("it is larger than 1 MiB")
			}
			return clusters.ParseKubeconfig(text, *context)
		})
		if err != nil {
			return fmt.Errorf("the kubeconfig is refused: %w", err)
		}
		c, err := p.connectForApps()
		if err != nil {
			return err
		}
		if err := clusters.Add(cmd.Context(), c, args[0], k, *replace); err != nil {
			return err
		}
		if k.Config.Insecure {
			fmt.Fprintln(p.ErrOut, "note: with insecure-skip-tls-verify, anyone on the way to this cluster can take its credentials")
		}
		_, err = fmt.Fprintf(p.Out, "cluster/%s added\n", args[0])
		return err
	}
	return cmd
}

func newClusterLsCommand(p *program) *cobra.Command {
	return &cobra.Command{
		Use: "ls", Short: "List the clusters", Args: asInUse,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := p.connectForApps()
			if err != nil {
				return err
			}
			stored, err := clusters.List(cmd.Context(), c)
			if err != nil {
				return err
			}
			t := table{rows: [][]cell{{{"NAME", clusters.Own}, {"SERVER", p.cluster.config.Host}}}}
			for _, s := range stored {
				var server string
				if k, err := s.Kubeconfig(); err != nil {
					server = err.Error()
				} else {
					server = k.Config.Host
				}
				t.rows = append(t.rows, []cell{{"NAME", s.Name()}, {"SERVER", server}})
			}
			return t.print(p.Out)
		},
	}
}

func newClusterRmCommand(p *program) *cobra.Command {
	return &cobra.Command{
		Use: "rm NAME", Short: "Unregister a cluster, and leave its apps running", Args: asInUse, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := p.connectForApps()
			if err != nil {
				return err
			}
			if err := clusters.Remove(cmd.Context(), c, args[0]); err != nil {
				return err
			}
			_, err = fmt.Fprintf(p.Out, "cluster/%s removed\n", args[0])
			return err
		},
	}
}
