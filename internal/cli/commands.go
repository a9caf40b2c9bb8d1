package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// newParentCommand returns a command that only holds others.
func newParentCommand(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short,
		// With these, a mistyped command is an error rather than a request for help.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}

// newKindCommand gathers the commands for one kind: those given, "ls" with these columns, and "rm".
func newKindCommand[T client.Object](p *program, k *kind, short string, cells func(T) []cell, commands ...*cobra.Command) *cobra.Command {
	cmd := newParentCommand(k.singular, short, append(commands, newKindLsCommand(p, k, cells), newKindRmCommand(p, k))...)
	cmd.Aliases = []string{k.plural}
	return cmd
}

func newKindLsCommand[T client.Object](p *program, k *kind, cells func(T) []cell) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "ls",
		Aliases:           []string{"list"},
		Short:             "List " + k.plural,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	out := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := p.connect()
		if err != nil {
			return err
		}
		var objs []client.Object
		if err := c.each(cmd.Context(), k.emptyList, func(obj client.Object) { objs = append(objs, obj) }, client.InNamespace(c.namespace)); err != nil {
			return err
		}
		return p.show(out, objs, fmt.Sprintf("No %s found in namespace %q.", k.plural, c.namespace), func(i int) []cell {
			return append([]cell{{"NAME", objs[i].GetName()}}, cells(objs[i].(T))...)
		})
	}
	return cmd
}

func newKindRmCommand(p *program, k *kind) *cobra.Command {
	return &cobra.Command{
		Use:               "rm NAME...",
		Aliases:           []string{"delete"},
		Short:             "Delete " + k.plural,
		ValidArgsFunction: p.completeNames(k),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usageError(cmd, "name a "+k.singular)
			}
			var refs []ref
			for _, arg := range args {
				name, err := k.parseName(arg)
				if err != nil {
					return err
				}
				refs = append(refs, ref{k, name})
			}
			c, err := p.connect()
			if err != nil {
				return err
			}
			return p.removeAll(cmd.Context(), c, refs, false)
		},
	}
}

// onObject has cmd take -o and the name of one object of kind k, and print what do returns: an
// object, which may have only its name, or a line for people.
func (p *program) onObject(k *kind, cmd *cobra.Command, do func(context.Context, *cluster, client.ObjectKey) (client.Object, string, error)) *cobra.Command {
	out := addOutputFlag(cmd)
	if cmd.Args = k.oneName; cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = p.completeFirst(k)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, key, err := p.connectTo(k, args[0])
		if err != nil {
			return err
		}
		obj, line, err := do(cmd.Context(), c, key)
		if err != nil {
			return err
		}
		if err := c.fetch(cmd.Context(), out, obj); err != nil {
			return err
		}
		return out.print(p.Out, obj, line)
	}
	return cmd
}
