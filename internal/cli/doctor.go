package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"paddock.dev/paddock/internal/local"
	"paddock.dev/paddock/internal/local/doctor"
)

func newDoctorCommand(p *program) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check whether this machine can run Paddock, and say what to change",
		Long: `Check whether this machine can run Paddock, and say what to change.

Run it as root, with the flags that you would give "paddock up". It changes nothing.
The exit code is 1 if a check has failed. Warnings leave it at 0.`,
		Example: `  paddock doctor
  paddock doctor --data-dir /srv/paddock -o json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var opts local.Options
	addMachineFlags(cmd, &opts)
	out := addFormatFlag(cmd, formatJSON)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		findings, err := local.Diagnose(cmd.Context(), opts)
		if err != nil {
			return err
		}
		ok := doctor.Err(findings) == nil
		if out.forPeople() {
			err = printFindings(p.Out, findings, ok)
		} else {
			encoder := json.NewEncoder(p.Out)
			encoder.SetIndent("", "    ")
			err = encoder.Encode(map[string]any{"ok": ok, "checks": findings})
		}
		if err == nil && !ok {
			return exitCode(1)
		}
		return err
	}
	return cmd
}

func printFindings(w io.Writer, findings []doctor.Finding, ok bool) error {
	columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, f := range findings {
		fmt.Fprintf(columns, "%s\t%s\t%s\n", f.Status, f.Check, oneLine(f.Detail))
		if f.Fix != "" {
			fmt.Fprintf(columns, "\t\tTo fix it, %s.\n", f.Fix)
		}
	}
	if ok {
		fmt.Fprintln(columns, "\nThis machine can run Paddock.")
	} else {
		fmt.Fprintln(columns, "\nThis machine cannot run Paddock until what has failed is fixed.")
	}
	return columns.Flush()
}
