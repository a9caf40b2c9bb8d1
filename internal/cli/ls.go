package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

func newLsCommand(p *program) *cobra.Command {
	cmd := &cobra.Command{
		Use:        "ls [sandboxes | snapshots] [NAME...]",
		Aliases:    []string{"list"},
		SuggestFor: []string{"get", "ps"},
		Short:      "List sandboxes or snapshots",
		Long: `List sandboxes or snapshots.

LEASE is the time until a sandbox expires, and PARENT the sandbox that it is a fork of. -o wide
adds its address, node, image and owner, and the reason for its state:

  Starting               On its way to running
  Running                Commands can run
  Moving                 On its way to another node
  Pausing, Paused        Memory and files are being saved, or are on disk
  Suspending, Suspended  Stopped without its memory, by operatingMode: Suspended
  Unschedulable          No node can take it
  Completed              Its command exited with 0
  Failed                 Its command failed, or it cannot start
  Expired                Its lease ended, and its shutdownPolicy kept the object
  Deleting               On its way out

WARNING appears if a sandbox has lost files, processes or its network policy, and -o wide says why.

A snapshot is Capturing, Ready, Failed or Deleting. OWN is what no other snapshot has of it, and SHARED
is the rest, which is stored once.`,
		Example: `  paddock ls
  paddock ls snapshots
  paddock ls dev -o yaml`,
	}
	var t table
	cmd.Flags().BoolVarP(&t.namespaces, "all-namespaces", "A", false, "list in every namespace")
	cmd.Flags().BoolVar(&t.noHeadings, "no-headers", false, "leave out the table's first line")
	spares := cmd.Flags().Bool("all", false, "also list the unclaimed members of warm pools")
	out := addOutputFlag(cmd, formatWide)
	misuse := func(s selection) string {
		switch {
		case len(s.refs) > 0 && (t.namespaces || s.selector != ""):
			return "names do not go with -A or -l"
		case slices.ContainsFunc(s.refs, func(r ref) bool { return r.kind != s.refs[0].kind }):
			return "list one kind at a time"
		}
		return ""
	}
	p.onSelection(cmd, misuse, func(ctx context.Context, c *cluster, s selection) (err error) {
		var objs []client.Object
		visit := func(obj client.Object) { objs = append(objs, obj) }
		if out.forPeople() {
			t.now, t.wide = time.Now(), out.format == formatWide
			visit = t.add // Rows are far smaller than objects.
		}
		namespace, where := c.namespace, fmt.Sprintf("namespace %q", c.namespace)
		if t.namespaces {
			namespace, where = "", "any namespace"
		}
		if out.forPeople() && (s.kind == snapshotKind || len(s.refs) > 0 && s.refs[0].kind == snapshotKind) {
			t.layers = paddockv1.LayerCounts{}
			count := func(obj client.Object) { t.layers.Add(obj.(*paddockv1.SandboxSnapshot)) }
			if err := c.each(ctx, snapshotKind.emptyList, count, client.InNamespace(namespace)); err != nil && !apierrors.IsForbidden(err) {
				return err
			}
		}
		if len(s.refs) > 0 {
			err = c.eachNamed(ctx, s.refs, visit)
		} else {
			err = c.search(ctx, s, namespace, *spares || s.kind != sandboxKind, visit)
		}

		switch {
		case err != nil:
			return err
		case !out.forPeople() && len(s.refs) == 1:
			return out.print(p.Out, objs[0], "")
		case !out.forPeople():
			return out.printList(p.Out, objs)
		case len(t.rows) == 0:
			fmt.Fprintf(p.ErrOut, "No %s found in %s.\n", s.kind.plural, where)
		}
		return t.print(p.Out)
	})
	return cmd
}

func (c *cluster) eachNamed(ctx context.Context, refs []ref, visit func(client.Object)) error {
	for _, r := range refs {
		obj := c.object(r)
		if err := c.Get(ctx, c.key(r.name), obj); err != nil {
			return err
		}
		visit(obj)
	}
	return nil
}
