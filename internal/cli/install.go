package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/printers"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/install"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/version"
)

const installTimeout = 10 * time.Minute

func newInstallCommand(p *program) *cobra.Command {
	var (
		image, file string
		dryRun      bool
		timeout     time.Duration
	)
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Install or upgrade Paddock in a Kubernetes cluster",
		Long: `Install or upgrade Paddock in the cluster of your kubeconfig, and wait until it is available.

"make dist" writes the image. For one machine with no cluster, use "paddock up".`,
		Example: "  paddock install --image registry.example.com/paddock:v1.0.0",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var custom io.Reader
			if file != "" {
				text, err := readInput(p, file, io.ReadAll)
				if err != nil {
					return err
				}
				custom = bytes.NewReader(text)
			}
			if dryRun {
				return printManifests(p.Out, image, custom)
			}
			return p.withInstaller(cmd.Context(), timeout, func(ctx context.Context, c install.Client) (string, error) {
				inst, err := c.Install(ctx, image, custom)
				if err != nil {
					return "", err
				}
				if trouble := inst.Status.Condition(paddockv1.ConditionDegraded).Message; trouble != "" {
					return fmt.Sprintf("Paddock %s is deployed, but %s", inst.Status.ObservedVersion, trouble), nil
				}
				return fmt.Sprintf("Paddock %s is deployed", inst.Status.ObservedVersion), nil
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&image, "image", "paddock.local/paddock:"+strings.ReplaceAll(version.String(), "+", "_"), "Paddock's image, as the cluster's hosts can get it")
	flags.StringVarP(&file, "filename", "f", "", "file with the Installation, or - for standard input (default: leave its spec as it is)")
	flags.BoolVar(&dryRun, "dry-run", false, "print the manifests, and change nothing")
	flags.DurationVar(&timeout, "timeout", installTimeout, "how long to wait")
	return cmd
}

func printManifests(w io.Writer, image string, custom io.Reader) error {
	all, err := install.Manifests(image, custom)
	var yaml printers.YAMLPrinter
	for _, obj := range all {
		err = errors.Join(err, yaml.PrintObj(obj, w))
	}
	return err
}

func newUninstallCommand(p *program) *cobra.Command {
	var (
		deleteSandboxes bool
		timeout         time.Duration
	)
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove Paddock from a Kubernetes cluster and its hosts",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return p.withInstaller(cmd.Context(), timeout, func(ctx context.Context, c install.Client) (string, error) {
				err := c.Uninstall(ctx, deleteSandboxes)
				if errors.Is(err, install.ErrInUse) {
					err = fmt.Errorf("%w: remove them, or pass --delete-sandboxes", err)
				}
				return "Paddock is uninstalled", err
			})
		},
	}
	cmd.Flags().BoolVar(&deleteSandboxes, "delete-sandboxes", false, "first delete every sandbox, snapshot and volume of Paddock's, in all namespaces")
	cmd.Flags().DurationVar(&timeout, "timeout", installTimeout, "how long to wait")
	return cmd
}

func newStatusCommand(p *program) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the health of Paddock in a Kubernetes cluster",
		Long: `Show the health of what "paddock install" made.

The exit code is 1 unless the Installation is available and not degraded.`,
		Args: cobra.NoArgs,
	}
	out := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := p.installer()
		if err != nil {
			return err
		}
		inst, err := c.Get(cmd.Context())
		if err != nil {
			return err
		}
		if inst == nil {
			return errors.New(`this cluster has no Installation: "paddock install" makes one, and "paddock up" needs none`)
		}
		s := &inst.Status
		if err := out.print(p.Out, inst, describeStatus(s)); err != nil {
			return err
		}
		if s.Condition(paddockv1.ConditionAvailable).Status != metav1.ConditionTrue || s.Condition(paddockv1.ConditionDegraded).Status == metav1.ConditionTrue {
			return exitCode(1)
		}
		return nil
	}
	return cmd
}

func describeStatus(s *paddockv1.InstallationStatus) string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "Phase:\t%s\nOperator version:\t%s\nTarget version:\t%s\nObserved version:\t%s", s.Phase, s.OperatorVersion, s.TargetVersion, s.ObservedVersion)
	for _, c := range s.Conditions {
		fmt.Fprintf(w, "\n%s:\t%s", c.Type, strings.TrimSpace(oneLine(fmt.Sprint(c.Status, " ", c.Reason, " ", c.Message))))
	}
	_ = w.Flush()
	return text.String()
}

// installer asks the server for its kinds, since manifests have more than the other commands use.
func (p *program) installer() (c install.Client, err error) {
	cluster, err := p.connect()
	if err == nil {
		c.Kube, err = kube.NewClient(cluster.config)
	}
	return c, err
}

// withInstaller shows the progress of work, and then the line that it returns.
func (p *program) withInstaller(ctx context.Context, timeout time.Duration, work func(context.Context, install.Client) (string, error)) error {
	c, err := p.installer()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	c.Progress = func(message string) { fmt.Fprintln(p.ErrOut, oneLine(message)) }
	line, err := work(ctx, c)
	if err == nil {
		_, err = fmt.Fprintln(p.Out, line)
	}
	return err
}
