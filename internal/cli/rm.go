package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/kube"
)

// parallelDeletes overlaps the waits for sandboxes to stop.
const parallelDeletes = 32

func newRmCommand(p *program) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rm [sandboxes | snapshots] [NAME...]",
		Aliases: []string{"delete"},
		Short:   "Delete sandboxes or snapshots",
		Long: `Delete sandboxes or snapshots, and wait until they are gone.

A claimed sandbox goes with its claim. --all and -l leave out what Paddock looks after itself: the
members of warm pools, and the snapshots of pauses and forks.`,
		Example: `  paddock rm dev test
  paddock rm --all
  paddock rm snapshot/prepared`,
		GroupID:           groupSandboxes,
		ValidArgsFunction: p.completeTargets,
	}
	var selector string
	all := cmd.Flags().Bool("all", false, "delete all in the namespace")
	ignoreNotFound := cmd.Flags().Bool("ignore-not-found", false, "take a name that does not exist as deleted")
	addSelectorFlag(cmd, &selector)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		k, refs, err := parseTargets(args)
		if err != nil {
			return err
		}
		search := *all || selector != ""
		if search == (len(refs) > 0) {
			return usageError(cmd, "give either names, or --all, or -l")
		}
		matching, err := parseSelector(selector)
		if err != nil {
			return err
		}
		c, err := p.connect()
		if err != nil {
			return err
		}
		if search {
			err := c.each(cmd.Context(), k.emptyList, func(obj client.Object) {
				if !keptByPaddock(obj) {
					refs = append(refs, ref{k, obj.GetName()})
				}
			}, matching, client.InNamespace(c.namespace))
			if err != nil {
				return err
			}
		}
		return p.removeAll(cmd.Context(), c, refs, search || *ignoreNotFound)
	}
	return cmd
}

// keptByPaddock reports whether an object is one that Paddock makes and deletes for itself.
func keptByPaddock(obj client.Object) bool {
	if snap, ok := obj.(*paddockv1.SandboxSnapshot); ok {
		return snap.Spec.Purpose != paddockv1.PurposeNamed
	}
	return obj.GetLabels()[agentsv1.SandboxWarmPoolLabel] != ""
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
	snap, ok := c.object(r).(*paddockv1.SandboxSnapshot)
	if !ok {
		return c.verbs.Delete(ctx, c.key(r.name))
	}
	if err := c.Get(ctx, c.key(r.name), snap); err != nil {
		return err
	}
	if keptByPaddock(snap) {
		return fmt.Errorf("snapshot %q belongs to a pause or fork of sandbox %q, and goes by itself once no sandbox needs it",
			snap.Name, snap.Spec.SandboxName)
	}
	if err := c.Delete(ctx, snap, client.Preconditions{UID: &snap.UID}); err != nil {
		return err
	}
	return kube.WaitGone(ctx, c, snap)
}
