package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	paddock "paddock.dev/paddock/client"
)

func newPauseCommand(p *program) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pause NAME",
		Short: "Save a sandbox's memory and files to disk, and stop it",
		Long: `Save a sandbox's memory and files to disk, and stop it. It then takes no memory or CPU, until
"paddock resume" continues its processes. If saving fails, it keeps running.`,
		Example: `  paddock pause dev`,
	}
	filesOnly := cmd.Flags().Bool("files-only", false, "save no memory, so that the resume starts its processes afresh")
	return p.onObject(sandboxKind, cmd, func(ctx context.Context, c *cluster, key client.ObjectKey) (client.Object, string, error) {
		paused := ref{sandboxKind, key.Name}
		return c.object(paused), paused.did("paused"), c.verbs.Pause(ctx, key, paddock.When(*filesOnly, paddock.FilesOnly))
	})
}

func newResumeCommand(p *program) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume NAME",
		Short: "Start a paused sandbox where it stopped",
		Long: `Start a paused sandbox where it stopped, and return once commands can run in it.

Its processes continue, but their connections to the outside are reset.`,
		Example: `  paddock resume dev`,
	}
	discard := cmd.Flags().Bool("discard", false, "give up the saved memory and files, and start afresh")
	filesOnly := cmd.Flags().Bool("files-only", false, "give up the saved memory, and start the processes afresh on the saved files")
	cmd.MarkFlagsMutuallyExclusive("discard", "files-only")
	return p.onObject(sandboxKind, cmd, func(ctx context.Context, c *cluster, key client.ObjectKey) (client.Object, string, error) {
		sb, err := c.verbs.Resume(ctx, key, paddock.When(*discard, paddock.Discard), paddock.When(*filesOnly, paddock.FilesOnly))
		return sb, ref{sandboxKind, key.Name}.did("resumed"), err
	})
}

func newMoveCommand(p *program) *cobra.Command {
	var opts paddock.MoveOptions
	cmd := &cobra.Command{
		Use:   "move NAME [--to NODE]",
		Short: "Move a running sandbox to another node, with its memory and files",
		Long: `Move a running sandbox to another node, with its memory and files, and return once it runs there.
If that fails, it keeps running where it was. "kubectl get nodes" lists the nodes.`,
		Example: `  paddock move dev`,
	}
	cmd.Flags().StringVar(&opts.To, "to", "", "node to move to (default: any other)")
	return p.onObject(sandboxKind, cmd, func(ctx context.Context, c *cluster, key client.ObjectKey) (client.Object, string, error) {
		sb, err := c.verbs.Move(ctx, key, opts)
		if err != nil {
			return nil, "", err
		}
		return sb, ref{sandboxKind, key.Name}.did("moved to " + sb.Status.NodeName), nil
	})
}

func newSnapshotCommand(p *program) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "snapshot NAME",
		Short: "Save a sandbox's memory and files, to start others from",
		Long:  "Save a sandbox's memory and files. The sandbox keeps running, and the snapshot is kept until it is deleted.",
		Example: `  paddock snapshot dev --name prepared
  paddock create copy --from-snapshot prepared`,
	}
	var opts paddock.SnapshotOptions
	cmd.Flags().Var(&nameValue{snapshotKind, &opts.Name}, "name", "name of the snapshot (default: one made from the sandbox's)")
	cmd.Flags().StringVar(&opts.At, "at", "", "keep this checkpoint, or the last one at a time such as 5m (default: the present state)")
	cmd.Flags().BoolVar(&opts.FilesOnly, "files-only", false, "leave out the memory, so that sandboxes from it start their processes afresh")
	return p.onObject(sandboxKind, cmd, func(ctx context.Context, c *cluster, key client.ObjectKey) (client.Object, string, error) {
		snap, err := c.verbs.Snapshot(ctx, key, opts)
		if err != nil {
			return nil, "", err
		}
		return snap, ref{snapshotKind, snap.Name}.did("created"), nil
	})
}

func newKeepCommand(p *program) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "keep NAME [--for D]",
		Short: "Remove or extend a sandbox's lease",
		Long: `Remove a sandbox's lease or time to live, so that it stays until it is deleted.

With --for, the sandbox instead lasts for at least that long from now, and from each resume if it has
a lease. That never brings its end nearer. A claimed sandbox's claim is kept in the same way.`,
		Example: `  paddock keep dev
  paddock keep dev --for 8h`,
	}
	var d time.Duration
	cmd.Flags().Var((*ttlValue)(&d), "for", "keep the sandbox for this long, such as 10m or 48h (default: until it is deleted)")
	return p.onObject(sandboxKind, cmd, func(ctx context.Context, c *cluster, key client.ObjectKey) (client.Object, string, error) {
		sb, err := c.verbs.Keep(ctx, key, d)
		if err != nil {
			return nil, "", err
		}
		return sb, ref{sandboxKind, key.Name}.did("kept") + leaseNote(sb, time.Now()), nil
	})
}
