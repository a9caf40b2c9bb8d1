package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"paddock.dev/paddock/internal/kube"
)

// Values of -o. Without it, a command prints for people.
const (
	formatJSON = "json"
	formatYAML = "yaml"
	formatName = "name"
	formatWide = "wide"
)

// output is a command's -o flag.
type output struct {
	format  string
	formats []string
}

// addOutputFlag gives a command -o, with json, yaml, name and any formats that it renders itself.
func addOutputFlag(cmd *cobra.Command, more ...string) *output {
	return addFormatFlag(cmd, append([]string{formatJSON, formatYAML, formatName}, more...)...)
}

// addFormatFlag gives a command -o, with just these formats.
func addFormatFlag(cmd *cobra.Command, formats ...string) *output {
	o := &output{formats: formats}
	cmd.Flags().VarP(o, "output", "o", "output format: "+strings.Join(o.formats, ", "))
	completeFlag(cmd, "output", cobra.FixedCompletions(o.formats, cobra.ShellCompDirectiveNoFileComp))
	return o
}

func (o *output) String() string { return o.format }
func (o *output) Type() string   { return "format" }

// Set refuses an unknown format while flags are parsed, before the command has changed anything.
func (o *output) Set(format string) error {
	if !slices.Contains(o.formats, format) {
		return fmt.Errorf("use one of %s", strings.Join(o.formats, ", "))
	}
	o.format = format
	return nil
}

// forPeople reports whether the command should render its result itself.
func (o *output) forPeople() bool { return o.format == "" || o.format == formatWide }

// print writes one object in the chosen format, or else the line for people.
func (o *output) print(w io.Writer, obj client.Object, line string) error {
	if o.forPeople() {
		_, err := fmt.Fprintln(w, line)
		return err
	}
	return printers.NewTypeSetter(kube.Scheme).ToPrinter(o.printer()).PrintObj(obj, w)
}

// needsObject reports whether the format shows more of an object than its name.
func (o *output) needsObject() bool { return o.format == formatJSON || o.format == formatYAML }

// printList writes objects as names, or as one List however many they are.
func (o *output) printList(w io.Writer, objs []client.Object) error {
	list := &metav1.List{APIVersion: "v1", Kind: "List", Items: []runtime.RawExtension{}}
	var each printers.ResourcePrinter = printers.ResourcePrinterFunc(func(obj runtime.Object, _ io.Writer) error {
		list.Items = append(list.Items, runtime.RawExtension{Object: obj})
		return nil
	})
	if o.format == formatName {
		each = o.printer()
	}
	typed := printers.NewTypeSetter(kube.Scheme).ToPrinter(each)
	for _, obj := range objs {
		if err := typed.PrintObj(obj, w); err != nil {
			return err
		}
	}
	if o.format == formatName {
		return nil
	}
	return o.printer().PrintObj(list, w)
}

func (o *output) printer() printers.ResourcePrinter {
	switch o.format {
	case formatJSON:
		return &printers.OmitManagedFieldsPrinter{Delegate: &printers.JSONPrinter{}}
	case formatYAML:
		return &printers.OmitManagedFieldsPrinter{Delegate: &printers.YAMLPrinter{}}
	}
	return &printers.NamePrinter{}
}
