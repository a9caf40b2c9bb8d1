package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/printers"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

func newDiffCommand(p *program) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff NAME[@POINT] [NAME[@POINT]]",
		Short: "List the files that differ between two points or two sandboxes",
		Long: `List the files that were added (A), changed (M) and removed (D) from the first state to the second.

A NAME without a POINT is that sandbox as it is now. With one argument, NAME@POINT is compared with the
sandbox as it is now, and NAME with its image. Times and extended attributes are not compared, and neither are
PersistentVolumeClaims, filesystems in memory, and, unless --path names one, the files in /etc that hold the
sandbox's name and address.

` + pointHelp,
		Example: `  paddock diff dev@5m
  paddock diff dev@before-upgrade dev@10m --path /etc
  paddock diff dev "$(paddock fork dev -o name)" --patch`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: p.completeNames(sandboxKind),
	}
	var opts agentsv1.SandboxDiffOptions
	cmd.Flags().StringVar(&opts.Path, "path", "", "compare only this file, or this directory and what is below it")
	cmd.Flags().BoolVarP(&opts.Patch, "patch", "p", false, "show the changes to text files of up to 1 MiB")
	out := addFormatFlag(cmd, formatJSON, formatYAML)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var names, points [2]string
		for i, arg := range args {
			name, point, hasPoint := strings.Cut(arg, "@")
			if names[i], err = sandboxKind.parseName(name); err != nil {
				return err
			} else if points[i] = pointName(point); hasPoint && point == "" {
				return usageError(cmd, "a POINT must follow @")
			}
		}
		opts.From, opts.ToSandbox, opts.To, opts.FromImage = points[0], names[1], points[1], len(args) == 1 && points[0] == ""
		c, err := p.connect()
		if err != nil {
			return err
		}
		result, err := c.verbs.Diff(cmd.Context(), c.key(names[0]), opts)
		if err != nil {
			return err
		}
		if result.Truncated {
			defer fmt.Fprintf(p.ErrOut, "Only the first %d changes are listed. Choose a directory with --path.\n", len(result.Changes))
		}
		if !out.forPeople() {
			return out.printer().PrintObj(result, p.Out)
		}
		return printChanges(p.Out, result.Changes, printers.IsTerminal(p.Out))
	}
	return cmd
}

var changeLetters = map[agentsv1.ChangeType]string{agentsv1.FileAdded: "A", agentsv1.FileChanged: "M", agentsv1.FileRemoved: "D"}

// printChanges lets no name take more than its line, and nothing in a file drive a terminal.
func printChanges(w io.Writer, changes []agentsv1.FileChange, toTerminal bool) error {
	var text strings.Builder
	for _, change := range changes {
		name := change.FullPath()
		if quoted := strconv.Quote(name); quoted != `"`+name+`"` {
			name = quoted
		}
		if fmt.Fprintf(&text, "%s %s", changeLetters[change.Change], name); change.Detail != "" {
			fmt.Fprintf(&text, " (%s)", oneLine(change.Detail))
		}
		if text.WriteByte('\n'); toTerminal {
			change.Patch = printers.EscapeTerminal(change.Patch)
		}
		text.WriteString(change.Patch)
	}
	_, err := io.WriteString(w, text.String())
	return err
}
