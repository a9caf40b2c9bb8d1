package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

func newForkCommand(p *program) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fork NAME",
		Short: "Make running copies of a sandbox",
		Long: `Make running copies of a sandbox, each with its memory, processes and files.

The children are independent of their parent, and are deleted when their lease ends. The parent
may be running or paused, and stays so. Either all the children start or none is left. A node makes
at most 128 in one fork, unless it was given another limit.`,
		Example: `  paddock fork dev --count 3
  for child in $(paddock fork dev --count 3 --ttl 10m -o name); do
    paddock exec "$child" -- hostname
  done`,
		GroupID:           groupSandboxes,
		Args:              oneName,
		ValidArgsFunction: p.completeSandbox,
	}
	var ttl time.Duration
	count := cmd.Flags().Int32("count", 1, "how many children to make")
	cmd.Flags().Var((*ttlValue)(&ttl), "ttl", "each child's lease, such as 10m or 2h (default: the node's, usually 1h)")
	out := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *count < 1 {
			return fmt.Errorf("--count must be at least 1, but is %d", *count)
		}
		c, key, err := p.connectTo(args[0])
		if err != nil {
			return err
		}
		result, err := c.verbs.Fork(cmd.Context(), key, agentsv1.SandboxForkOptions{Count: *count, TTLSeconds: int32(ttl / time.Second)})
		if err != nil {
			return err
		}
		return p.printChildren(cmd.Context(), c, out, result.Children)
	}
	return cmd
}

func (p *program) printChildren(ctx context.Context, c *cluster, out *output, children []agentsv1.ForkedSandbox) error {
	if !out.forPeople() {
		var objs []client.Object
		for _, child := range children {
			obj, err := c.result(ctx, out, ref{sandboxKind, child.SandboxID})
			if err != nil {
				return err
			}
			objs = append(objs, obj)
		}
		return out.printList(p.Out, objs)
	}
	// The node may have chosen the lease. All the children have the same one.
	var first agentsv1.Sandbox
	if err := c.Get(ctx, c.key(children[0].SandboxID), &first); err != nil {
		return err
	}
	for _, child := range children {
		if _, err := fmt.Fprintln(p.Out, created(child.SandboxID, first.Spec.ShutdownTime, time.Now())); err != nil {
			return err
		}
	}
	return nil
}
