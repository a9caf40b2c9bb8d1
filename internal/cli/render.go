package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"paddock.dev/paddock/internal/compose/render"
	"paddock.dev/paddock/internal/manifest"
)

func newRenderCommand(p *program) *cobra.Command {
	var (
		files                       render.Files
		definition, observed, extra []string
	)
	cmd := &cobra.Command{
		Use:   "render XR COMPOSITION",
		Short: "Print the objects that an environment would be made of, with no cluster",
		Long: `Print the objects that an environment would be made of, with no cluster.

XR is the file of a composite or a claim, and COMPOSITION that of its Composition.`,
		Example: "  paddock render claim.yaml composition.yaml --xrd definition.yaml",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 2 {
				return usageError(cmd, "name a composite's or a claim's file, and a Composition's")
			}
			files.Namespace = cmp.Or(p.namespace, metav1.NamespaceDefault)
			err := errors.Join(
				p.readManifests(&files.Composite, args[0]),
				p.readManifests(&files.Composition, args[1]),
				p.readManifests(&files.Definition, definition...),
				p.readManifests(&files.Observed, observed...),
				p.readManifests(&files.Extra, extra...),
			)
			if err != nil {
				return err
			}
			result, err := render.Render(files)
			if err != nil {
				return err
			}
			for _, obj := range result.Objects {
				text, err := yaml.Marshal(obj.Object)
				if err != nil {
					return err
				}
				if _, err := fmt.Fprintf(p.Out, "---\n%s", text); err != nil {
					return err
				}
			}
			for _, warning := range result.Warnings {
				fmt.Fprintln(p.ErrOut, "Warning:", warning)
			}
			return errors.Join(result.Faults...)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&definition, "xrd", nil, "`file` of the CompositeResourceDefinition, for its defaults, its schema and its claim")
	flags.StringArrayVar(&observed, "observed", nil, "`file` of composed objects that exist already")
	flags.StringArrayVarP(&extra, "extra-resources", "e", nil, "`file` of EnvironmentConfigs and connection Secrets")
	flags.BoolVarP(&files.FullComposite, "include-full-xr", "x", false, "print all of the composite, and not only what patches wrote")
	return cmd
}

// readManifests appends the objects in some files. The name "-" is standard input.
func (p *program) readManifests(into *[]*unstructured.Unstructured, names ...string) error {
	for _, name := range names {
		objects, err := readInput(p, name, manifest.Read)
		if err != nil {
			return err
		}
		if *into == nil {
			*into = []*unstructured.Unstructured{} // An empty file is not no file.
		}
		*into = append(*into, objects...)
	}
	return nil
}
