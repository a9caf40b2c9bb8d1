package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddock "paddock.dev/paddock/client"
)

func newForkCommand(p *program) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fork NAME",
		Short: "Make running copies of a sandbox",
		Long: `Make running copies of a sandbox, each with its memory, processes and files.

The children are independent of their parent. Each has a lease, which runs only while it does. At its
end a child is deleted if --ttl was given, and otherwise paused. "paddock keep" removes or extends it.

The parent may be running or paused, and stays so. Either all the children start or none is left. A
node makes at most 128 in one fork, unless it was given another limit.`,
		Example: `  paddock fork dev --count 3
  for child in $(paddock fork dev --count 3 --ttl 10m -o name); do
    paddock exec "$child" -- hostname
  done`,
		Args:              sandboxKind.oneName,
		ValidArgsFunction: p.completeFirst(sandboxKind),
	}
	var ttl time.Duration
	count := cmd.Flags().Int32("count", 1, "how many children to make")
	cmd.Flags().Var((*ttlValue)(&ttl), "ttl", "delete each child once it has run for this long, up to 24h (default: pause it after the node's lease, usually 1h)")
	at := cmd.Flags().String("at", "", "copy this checkpoint, or the last one at a time such as 5m (default: the present state)")
	out := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *count < 1 {
			return fmt.Errorf("--count must be at least 1, but is %d", *count)
		}
		c, key, err := p.connectTo(sandboxKind, args[0])
		if err != nil {
			return err
		}
		children, err := c.verbs.Fork(cmd.Context(), key, paddock.ForkOptions{Count: *count, Lease: ttl, At: *at})
		if err != nil {
			return err
		}
		return p.printChildren(cmd.Context(), c, out, children)
	}
	return cmd
}

func (p *program) printChildren(ctx context.Context, c *cluster, out *output, children []agentsv1.ForkedSandbox) error {
	if !out.forPeople() {
		var objs []client.Object
		for _, child := range children {
			obj := c.object(ref{sandboxKind, child.SandboxID})
			if err := c.fetch(ctx, out, obj); err != nil {
				return err
			}
			objs = append(objs, obj)
		}
		return out.printList(p.Out, objs)
	}
	// The node may have chosen the lease. All the children have the same one.
	first, err := c.verbs.Get(ctx, c.key(children[0].SandboxID))
	if err != nil {
		return err
	}
	for _, child := range children {
		if _, err := fmt.Fprintln(p.Out, ref{sandboxKind, child.SandboxID}.did("created")+leaseNote(first, time.Now())); err != nil {
			return err
		}
	}
	return nil
}
