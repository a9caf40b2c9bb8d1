package cli

import (
	"github.com/spf13/cobra"

	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/template"
)

var templateKind = &kind{
	gvk:      extv1.GroupVersion.WithKind("SandboxTemplate"),
	singular: "template", plural: "templates", resource: "sandboxtemplates",
	empty: &extv1.SandboxTemplate{}, emptyList: &extv1.SandboxTemplateList{},
}

func newTemplateCommand(p *program) *cobra.Command {
	return newKindCommand(p, templateKind, "Manage templates, the recipes for sandboxes and pools", templateCells, newTemplateCreateCommand(p))
}

func newTemplateCreateCommand(p *program) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME [--image I | --from-snapshot S] [-- CMD...]",
		Short: "Make a template from an image or a snapshot",
		Example: `  paddock template create python --image python:3.13
  paddock template create repo --from-snapshot prepared`,
		Args:                  templateKind.nameThenCommand,
		ValidArgsFunction:     cobra.NoFileCompletions,
		DisableFlagsInUseLine: true,
	}
	var snapshot string
	image := cmd.Flags().String("image", "", "image to run (default: "+paddockv1.BaseImage+")")
	cmd.Flags().Var(&nameValue{snapshotKind, &snapshot}, "from-snapshot", "snapshot that every sandbox starts from")
	completeFlag(cmd, "from-snapshot", p.completeNames(snapshotKind))
	out := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		command := args[1:]
		if snapshot != "" && (*image != "" || len(command) > 0) {
			return usageError(cmd, "a snapshot brings its own image and command")
		}
		c, key, err := p.connectTo(templateKind, args[0])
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
	return []cell{{"IMAGE", imagesOf(t.Spec.PodTemplate.Spec)}, {"SNAPSHOT", template.Snapshot(t)}}
}
