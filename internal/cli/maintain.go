package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"paddock.dev/paddock/internal/maintenance/roll"
)

func newMaintainCommand(p *program) *cobra.Command {
	var (
		r        roll.Roll
		selector string
	)
	cmd := &cobra.Command{
		Use:   "maintain (NODE... | --selector S) -- COMMAND [ARG...]",
		Short: "Drain nodes, within the maintenance budget, and run a command here for each",
		Long: `Drain nodes, within the maintenance budget, and run a command here for each.

The command finds the node's name in $PADDOCK_NODE, and in place of any argument that is {}.
If it fails, that node stays out of service and no more are started.`,
		Example: "  paddock maintain --selector paddock.dev/node=true -- ssh {} sudo apt-get -y upgrade",
	}
	cmd.Flags().StringVarP(&selector, "selector", "l", "", "label selector that chooses the nodes")
	cmd.Flags().BoolVar(&r.Drain, "drain", true, "cordon and drain each node first")
	cmd.Flags().DurationVar(&r.Deadline, "deadline", 0, "return a node to service this long after its approval, even if this program has died (default: never)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dash := cmd.ArgsLenAtDash()
		switch {
		case dash < 0 || dash == len(args):
			return errors.New("give the command to run after --")
		case (dash == 0) == (selector == ""):
			return errors.New("give either the names of nodes or --selector")
		case r.Deadline < 0:
			return errors.New("--deadline cannot be negative")
		}
		command := args[dash:]
		if _, err := exec.LookPath(command[0]); err != nil {
			return err
		}
		c, err := p.connect()
		if err != nil {
			return err
		}
		nodes, err := chooseNodes(cmd.Context(), c, args[:dash], selector)
		if err != nil {
			return err
		}
		var printing sync.Mutex
		r.Client = c
		r.Work = func(ctx context.Context, node string) error { return p.runFor(ctx, node, command) }
		r.Progress = func(node, message string) {
			printing.Lock()
			defer printing.Unlock()
			fmt.Fprintf(p.ErrOut, "node/%s %s\n", node, oneLine(message))
		}
		return r.Run(cmd.Context(), nodes)
	}
	return cmd
}

// chooseNodes finds a mistyped name before any node is drained.
func chooseNodes(ctx context.Context, c client.Reader, names []string, selector string) (chosen []string, err error) {
	parsed, err := labels.Parse(selector)
	if err != nil {
		return nil, fmt.Errorf("--selector: %w", err)
	}
	var nodes corev1.NodeList
	if err := c.List(ctx, &nodes, client.MatchingLabelsSelector{Selector: parsed}); err != nil {
		return nil, err
	}
	var existing []string
	for _, node := range nodes.Items {
		existing = append(existing, node.Name)
	}
	if len(names) == 0 {
		if len(existing) == 0 {
			return nil, fmt.Errorf("no node matches %q", selector)
		}
		return existing, nil
	}
	for _, name := range names {
		if !slices.Contains(existing, name) {
			return nil, fmt.Errorf("there is no node named %q", name)
		}
		if !slices.Contains(chosen, name) {
			chosen = append(chosen, name)
		}
	}
	return chosen, nil
}

// runFor gives the command no input, since several may run at once.
func (p *program) runFor(ctx context.Context, node string, command []string) error {
	args := slices.Clone(command[1:])
	for i, arg := range args {
		if arg == "{}" {
			args[i] = node
		}
	}
	cmd := exec.CommandContext(ctx, command[0], args...)
	cmd.Env = append(os.Environ(), "PADDOCK_NODE="+node)
	cmd.Stdout, cmd.Stderr = p.Out, p.ErrOut
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", command[0], err)
	}
	return nil
}
