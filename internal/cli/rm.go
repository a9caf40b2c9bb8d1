package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"paddock.dev/paddock/internal/server/keys"
)

// parallelDeletes overlaps the waits for sandboxes to stop.
const parallelDeletes = 32

func newRmCommand(p *program) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rm [sandboxes | snapshots] [NAME...]",
		Aliases: []string{"delete"},
		Short:   "Delete sandboxes or snapshots",
		Long: `Delete sandboxes or snapshots, and wait until they are gone. Every name is tried, and the exit code
is 1 if any has failed.

A claimed sandbox goes with its claim. --all and -l leave out what Paddock manages itself: the
members of warm pools, and the snapshots of pauses and forks, which are refused by name too.`,
		Example: `  paddock rm dev test
  paddock rm --all
  paddock rm snapshot/prepared`,
	}
	all := cmd.Flags().Bool("all", false, "delete all in the namespace")
	ignoreNotFound := cmd.Flags().Bool("ignore-not-found", false, "do not fail for a name that does not exist")
	misuse := func(s selection) string {
		if (*all || s.selector != "") == (len(s.refs) > 0) {
			return "give either names, or --all, or -l"
		}
		return ""
	}
	p.onSelection(cmd, misuse, func(ctx context.Context, c *cluster, s selection) error {
		if len(s.refs) > 0 {
			return p.removeAll(ctx, c, s.refs, *ignoreNotFound)
		}
		var found []ref
		if err := c.search(ctx, s, c.namespace, false, func(obj client.Object) { found = append(found, ref{s.kind, obj.GetName()}) }); err != nil {
			return err
		}
		return p.removeAll(ctx, c, found, true)
	})
	return cmd
}

// removeAll deletes as many of the objects as it can, and reports on each.
func (p *program) removeAll(ctx context.Context, c *cluster, refs []ref, ignoreNotFound bool) error {
	errs := make([]error, len(refs))
	var deletes errgroup.Group
	deletes.SetLimit(parallelDeletes)
	for i, r := range refs {
		deletes.Go(func() error {
			errs[i] = c.remove(ctx, r)
			return ctx.Err()
		})
	}
	if err := deletes.Wait(); err != nil {
		return err
	}
	var outcome error
	for i, err := range errs {
		switch {
		case err == nil:
			fmt.Fprintln(p.Out, refs[i].did("deleted"))
		case !ignoreNotFound || !apierrors.IsNotFound(err):
			p.report(err)
			outcome = exitCode(1)
		}
	}
	return outcome
}

func (c *cluster) remove(ctx context.Context, r ref) error {
	switch key := c.key(r.name); r.kind {
	case sandboxKind:
		return c.verbs.Delete(ctx, key)
	case snapshotKind:
		return c.verbs.DeleteSnapshot(ctx, key)
	case templateKind:
		return c.verbs.DeleteTemplate(ctx, key)
	case poolKind:
		return c.verbs.DeletePool(ctx, key)
	default:
		return keys.Delete(ctx, c, key)
	}
}
