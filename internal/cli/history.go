package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddock "paddock.dev/paddock/client"
)

const pointHelp = `A POINT is a checkpoint's ID, a time such as 5m or 2027-01-02T15:04:05Z, or the name of one of the
sandbox's snapshots or forks. A time stands for the last checkpoint that is not later. If a name is both, write
snapshot/NAME or fork/NAME.`

func newHistoryCommand(p *program) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history NAME",
		Short: "List a sandbox's checkpoints, snapshots and forks",
		Long: `List a sandbox's checkpoints, snapshots and forks, oldest first. ADDED is the part of SIZE that the
one before does not have.

A sandbox that has changed gets a checkpoint at least once a minute. The newest 30 are kept, then one for
each 10 minutes of the last 2 hours, and one for each hour of the last day. To keep one for good, make
it a snapshot.`,
		Example: `  paddock history dev
  paddock snapshot dev --at 10m --name before-upgrade`,
		Args:              sandboxKind.oneName,
		ValidArgsFunction: p.completeFirst(sandboxKind),
	}
	out := addFormatFlag(cmd, formatJSON, formatYAML, formatWide)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, key, err := p.connectTo(sandboxKind, args[0])
		if err != nil {
			return err
		}
		history, err := c.verbs.History(cmd.Context(), key)
		if err != nil {
			return err
		}
		for _, node := range history.UnreachableNodes {
			fmt.Fprintf(p.ErrOut, "Node %s does not answer, so its checkpoints are not listed.\n", oneLine(node))
		}
		if !out.forPeople() {
			return out.printer().PrintObj(history, p.Out)
		}
		if len(history.Points) == 0 {
			fmt.Fprintf(p.ErrOut, "Sandbox %s has no checkpoint yet.\n", key.Name)
		}
		var t table
		for _, point := range history.Points {
			t.rows = append(t.rows, pointCells(point, time.Now(), out.format == formatWide))
		}
		return t.print(p.Out)
	}
	return cmd
}

func pointCells(point agentsv1.Point, now time.Time, wide bool) []cell {
	var size, added, holds string
	if point.Type != agentsv1.PointFork {
		size, added, holds = units.BytesSize(float64(point.SizeBytes)), units.BytesSize(float64(point.AddedBytes)), "memory, files"
	}
	if point.FilesOnly {
		holds = "files"
	}
	cells := []cell{
		{"POINT", point.Name},
		{"TYPE", string(point.Type)},
		{"REASON", string(point.Reason)},
		{"TIME", point.Time.In(now.Location()).Format(time.RFC3339)},
		{"AGE", duration.HumanDuration(now.Sub(point.Time.Time))},
		{"HOLDS", holds},
		{"SIZE", size},
		{"ADDED", added},
	}
	if wide {
		cells = append(cells, cell{"NODE", point.NodeName})
	}
	return cells
}

func newCheckpointCommand(p *program) *cobra.Command {
	return &cobra.Command{
		Use:   "checkpoint NAME",
		Short: "Save a sandbox in its history now, and print the checkpoint's ID",
		Long: `Save a running sandbox's memory and files in its history, and print the checkpoint's ID once that is on
disk. If nothing has changed since the last checkpoint, it is that one's. Unlike a snapshot, a checkpoint is
removed in time, and with its sandbox.`,
		Example: `  before=$(paddock checkpoint dev)
  paddock exec dev -- make upgrade || paddock rollback dev --to "$before"`,
		Args:              sandboxKind.oneName,
		ValidArgsFunction: p.completeFirst(sandboxKind),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, key, err := p.connectTo(sandboxKind, args[0])
			if err != nil {
				return err
			}
			taken, err := c.verbs.Checkpoint(cmd.Context(), key)
			if err == nil {
				_, err = fmt.Fprintln(p.Out, taken.Name)
			}
			return err
		},
	}
}

func newRollbackCommand(p *program) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollback NAME --to POINT",
		Short: "Put a sandbox back to an earlier state, or adopt a fork's",
		Long: `Put a sandbox back to an earlier state with its processes, or give it that of one of its forks. It keeps
its name, tokens and network rules, and its connections are reset. The state that it leaves becomes a
checkpoint, so a rollback can be undone. If it fails, the sandbox runs on as it was.

` + pointHelp,
		Example: `  paddock rollback dev --to 5m
  paddock rollback dev --to "$(paddock fork dev -o name)"`,
	}
	var opts paddock.RollbackOptions
	cmd.Flags().StringVar(&opts.To, "to", "", "`POINT` to go back to")
	cmd.Flags().BoolVar(&opts.FilesOnly, "files-only", false, "take only its files, and start the processes afresh")
	cobra.CheckErr(cmd.MarkFlagRequired("to"))
	return p.onObject(sandboxKind, cmd, func(ctx context.Context, c *cluster, key client.ObjectKey) (client.Object, string, error) {
		opts.To = pointName(opts.To)
		sb, err := c.verbs.Rollback(ctx, key, opts)
		return sb, ref{sandboxKind, key.Name}.did("rolled back to " + oneLine(opts.To)), err
	})
}

// pointName also takes a snapshot or a fork as "-o name" prints it.
func pointName(text string) string {
	r, err := parseRef(text, sandboxKind)
	switch {
	case err != nil || !strings.Contains(text, "/"):
		return text
	case r.kind == sandboxKind:
		return "fork/" + r.name
	case r.kind == snapshotKind:
		return "snapshot/" + r.name
	}
	return text
}

func newRestartCommand(p *program) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restart NAME",
		Short: "Give a sandbox a new kernel and new processes, and keep its files",
		Long: `Give a sandbox a new kernel and start its command again, as a reboot would. It keeps its root filesystem
and its emptyDirs on disk. It gets the node's newest build of gVisor, and any change to its spec but another image.`,
		Example: `  paddock restart dev
  paddock restart dev --memory 8Gi`,
	}
	var limits corev1.ResourceList
	addLimitFlags(cmd, &limits)
	return p.onObject(sandboxKind, cmd, func(ctx context.Context, c *cluster, key client.ObjectKey) (client.Object, string, error) {
		sb, err := c.verbs.Restart(ctx, key, paddock.WithLimits(limits))
		return sb, ref{sandboxKind, key.Name}.did("restarted"), err
	})
}
