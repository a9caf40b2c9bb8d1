package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/controller-runtime/pkg/client"

	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/template"
)

var templateKind = &kind{
	gvk:      extv1.GroupVersion.WithKind("SandboxTemplate"),
	singular: "template", plural: "templates", resource: "sandboxtemplates",
	empty: &extv1.SandboxTemplate{}, emptyList: &extv1.SandboxTemplateList{},
}

func newTemplateCommand(p *program) *cobra.Command {
	return newKindCommand(templateKind, "Manage templates, the recipes for sandboxes and pools",
		newTemplateCreateCommand(p),
		newKindLsCommand(p, templateKind, templateCells),
		newKindRmCommand(p, templateKind, (*paddock.Client).DeleteTemplate),
	)
}

func newTemplateCreateCommand(p *program) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME [--image I | --from-snapshot S] [-- CMD...]",
		Short: "Make a template from an image or a snapshot",
		Example: `  paddock template create python --image python:3.13
  paddock template create repo --from-snapshot prepared`,
		Args:                  func(cmd *cobra.Command, args []string) error { return oneOf(templateKind)(cmd, beforeDash(cmd, args)) },
		ValidArgsFunction:     cobra.NoFileCompletions,
		DisableFlagsInUseLine: true,
	}
	var snapshot string
	image := cmd.Flags().String("image", "", "image to run (default: "+paddockv1.BaseImage+")")
	cmd.Flags().Var(&nameValue{snapshotKind, &snapshot}, "from-snapshot", "snapshot that every sandbox starts from")
	completeFlag(cmd, "from-snapshot", p.completeNames(snapshotKind.gvk))
	out := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		command := args[1:]
		if snapshot != "" && (*image != "" || len(command) > 0) {
			return usageError(cmd, "a snapshot brings its own image and command")
		}
		c, key, err := p.connectToKind(templateKind, args[0])
		if err != nil {
			return err
		}
		var t *extv1.SandboxTemplate
		if snapshot != "" {
			t, err = c.verbs.TemplateFromSnapshot(cmd.Context(), key, snapshot)
		} else {
			t, err = c.verbs.TemplateFromImage(cmd.Context(), key, *image, command)
		}
		if err != nil {
			return err
		}
		return out.print(p.Out, t, ref{templateKind, t.Name}.did("created"))
	}
	return cmd
}

func templateCells(t *extv1.SandboxTemplate) []cell {
	var images []string
	for _, container := range t.Spec.PodTemplate.Spec.Containers {
		images = append(images, container.Image)
	}
	return []cell{{"IMAGE", strings.Join(images, ",")}, {"SNAPSHOT", template.Snapshot(t)}}
}

// newKindCommand returns a command that only gathers the commands for one kind.
func newKindCommand(k *kind, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:     k.singular,
		Aliases: []string{k.plural},
		Short:   short,
		GroupID: groupSandboxes,
		// With these, a mistyped command is an error rather than a request for help.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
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
		if !out.forPeople() {
			return out.printList(p.Out, objs)
		}
		if len(objs) == 0 {
			fmt.Fprintf(p.ErrOut, "No %s found in namespace %q.\n", k.plural, c.namespace)
		}
		var t table
		for _, obj := range objs {
			row := append([]cell{{"NAME", obj.GetName()}}, cells(obj.(T))...)
			t.rows = append(t.rows, append(row, cell{"AGE", duration.HumanDuration(time.Since(obj.GetCreationTimestamp().Time))}))
		}
		return t.print(p.Out)
	}
	return cmd
}

func newKindRmCommand(p *program, k *kind, remove func(*paddock.Client, context.Context, client.ObjectKey) error) *cobra.Command {
	return &cobra.Command{
		Use:               "rm NAME...",
		Aliases:           []string{"delete"},
		Short:             "Delete " + k.plural,
		ValidArgsFunction: p.completeNames(k.gvk),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usageError(cmd, "name a "+k.singular)
			}
			c, err := p.connect()
			if err != nil {
				return err
			}
			var outcome error
			for _, arg := range args {
				name, err := k.parseName(arg)
				if err == nil {
					err = remove(c.verbs, cmd.Context(), c.key(name))
				}
				if err != nil {
					p.report(err)
					outcome = exitCode(1)
					continue
				}
				fmt.Fprintln(p.Out, ref{k, name}.did("deleted"))
			}
			return outcome
		},
	}
}

// oneOf accepts a single argument, which names an object of kind k.
func oneOf(k *kind) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return usageError(cmd, "name a "+k.singular)
		}
		return oneName(cmd, args)
	}
}

func beforeDash(cmd *cobra.Command, args []string) []string {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		return args[:dash]
	}
	return args
}
