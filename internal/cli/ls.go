package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func newLsCommand(p *program) *cobra.Command {
	var (
		t        table
		selector string
		spares   bool
		out      *output
	)
	cmd := &cobra.Command{
		Use:     "ls [sandboxes | snapshots] [NAME...]",
		Aliases: []string{"list"},
		Short:   "List sandboxes or snapshots",
		Example: `  paddock ls
  paddock ls snapshots
  paddock ls dev -o yaml`,
		GroupID:           groupSandboxes,
		ValidArgsFunction: p.completeTargets,
		RunE: func(cmd *cobra.Command, args []string) error {
			k, refs, err := parseTargets(args)
			if err != nil {
				return err
			}
			if len(refs) > 0 && (t.namespaces || selector != "") {
				return usageError(cmd, "names do not go with -A or -l")
			}
			if slices.ContainsFunc(refs, func(r ref) bool { return r.kind != refs[0].kind }) {
				return usageError(cmd, "list one kind at a time")
			}
			matching, err := parseSelector(selector)
			if err != nil {
				return err
			}
			c, err := p.connect()
			if err != nil {
				return err
			}

			var objs []client.Object
			visit := func(obj client.Object) { objs = append(objs, obj) }
			if out.forPeople() {
				t.now, t.wide = time.Now(), out.format == formatWide
				visit = t.add // Rows are far smaller than objects.
			}
			if k == sandboxKind && len(refs) == 0 && !spares {
				visit = withoutSpares(visit)
			}
			where := fmt.Sprintf("namespace %q", c.namespace)
			switch {
			case len(refs) > 0:
				err = c.eachNamed(cmd.Context(), refs, visit)
			case t.namespaces:
				where, err = "any namespace", c.each(cmd.Context(), k.emptyList, visit, matching)
			default:
				err = c.each(cmd.Context(), k.emptyList, visit, matching, client.InNamespace(c.namespace))
			}

			switch {
			case err != nil:
				return err
			case !out.forPeople() && len(refs) == 1:
				return out.print(p.Out, objs[0], "")
			case !out.forPeople():
				return out.printList(p.Out, objs)
			case len(t.rows) == 0:
				fmt.Fprintf(p.ErrOut, "No %s found in %s.\n", k.plural, where)
			}
			return t.print(p.Out)
		},
	}
	cmd.Flags().BoolVarP(&t.namespaces, "all-namespaces", "A", false, "list in every namespace")
	cmd.Flags().BoolVar(&t.noHeadings, "no-headers", false, "leave out the table's first line")
	cmd.Flags().BoolVar(&spares, "all", false, "also list the unclaimed members of warm pools")
	addSelectorFlag(cmd, &selector)
	out = addOutputFlag(cmd, formatWide)
	return cmd
}

func withoutSpares(visit func(client.Object)) func(client.Object) {
	return func(obj client.Object) {
		if !keptByPaddock(obj) {
			visit(obj)
		}
	}
}

func addSelectorFlag(cmd *cobra.Command, selector *string) {
	cmd.Flags().StringVarP(selector, "selector", "l", "", "only those with these labels, such as team=ml,tier!=test")
}

func parseSelector(text string) (client.ListOption, error) {
	selector, err := labels.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("-l %q is not a label selector: %w", text, err)
	}
	return client.MatchingLabelsSelector{Selector: selector}, nil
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
