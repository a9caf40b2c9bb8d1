package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"paddock.dev/paddock/internal/gateway/apps"
	clusters "paddock.dev/paddock/internal/gateway/cluster"
	"paddock.dev/paddock/internal/gateway/objects"
)

// appProgram is what the app commands share. They talk to Kubernetes, so they need no gateway.
type appProgram struct {
	*program
	clusterName string
}

func newAppCommand(p *program) *cobra.Command {
	a := &appProgram{program: p}
	cmd := newParentCommand("app", "Deploy and operate apps", a.applyCommand(), a.lsCommand(), a.getCommand(), a.podsCommand(),
		a.action("pause NAME", "Scale an app to zero, and save its replica count and autoscalers", "paused",
			func(ctx context.Context, app apps.App, _ []string) (string, error) { return "", app.Pause(ctx) }),
		a.action("start NAME", "Restore a paused app", "started",
			func(ctx context.Context, app apps.App, _ []string) (string, error) { return "", app.Start(ctx) }),
		a.action("restart NAME", "Replace an app's Pods", "restarted",
			func(ctx context.Context, app apps.App, _ []string) (string, error) {
				return app.Restart(ctx, apps.Either)
			}),
		a.action("scale NAME COUNT", "Set an app's replica count", "scaled", scaleApp),
		a.action("rm NAME", "Delete an app with all its parts, its volumes too", "deleted", deleteApp),
	)
	cmd.PersistentFlags().StringVar(&a.clusterName, "cluster", "", `cluster from "paddock cluster ls" to work on (default: the kubeconfig's)`)
	return cmd
}

// open returns a client of the chosen cluster, and the context to use it with.
func (a *appProgram) open(ctx context.Context) (context.Context, *clusters.Client, error) {
	own, err := a.connectForApps()
	if err != nil || a.clusterName == "" {
		return ctx, own, err
	}
	member, err := clusters.NewRegistry(own, own).Get(ctx, a.clusterName)
	if err != nil {
		return ctx, nil, err
	}
	user, err := own.WhoAmI(ctx)
	if err != nil {
		return ctx, nil, err
	}
	ctx = clusters.WithCaller(ctx, clusters.Caller{User: user})
	chosen, err := member.Open(ctx)
	return ctx, chosen, onCluster(a.clusterName, err)
}

// withApp makes a RunE of a function that works on the app that the first argument names.
func (a *appProgram) withApp(run func(context.Context, apps.App, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		ctx, c, err := a.open(cmd.Context())
		if err != nil {
			return err
		}
		key, err := apps.Key(a.cluster.namespace, args[0])
		if err != nil {
			return err
		}
		return run(ctx, apps.Open(c, key), args)
	}
}

func (a *appProgram) action(use, short, did string, run func(context.Context, apps.App, []string) (remark string, err error)) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: asInUse, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.withApp(func(ctx context.Context, app apps.App, args []string) error {
			remark, err := run(ctx, app, args)
			if err != nil {
				return err
			}
			if remark != "" {
				fmt.Fprintln(a.ErrOut, "note:", remark)
			}
			_, err = fmt.Fprintf(a.Out, "app/%s %s\n", args[0], did)
			return err
		}),
	}
}

func scaleApp(ctx context.Context, app apps.App, args []string) (string, error) {
	replicas, err := apps.ParseReplicas(args[1])
	if err != nil {
		return "", err
	}
	_, remark, err := app.Scale(ctx, apps.Either, replicas)
	return remark, err
}

func deleteApp(ctx context.Context, app apps.App, args []string) (string, error) {
	deleted, err := app.Delete(ctx)
	if err == nil && deleted == 0 {
		err = apps.NotFound(args[0])
	}
	return "", err
}

func (a *appProgram) applyCommand() *cobra.Command {
	var flagged []string
	cmd := &cobra.Command{
		Use:   "apply FILE...",
		Short: `Create or update the objects in YAML files ("-" is the standard input)`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(flagged)+len(args) == 0 {
				return usageError(cmd, "name a file")
			}
			ctx, c, err := a.open(cmd.Context())
			if err != nil {
				return err
			}
			var all []objects.Object
			for _, path := range slices.Concat(flagged, args) {
				more, err := readInput(a.program, path, func(r io.Reader) ([]objects.Object, error) { return objects.Parse(r, a.cluster.namespace) })
				if err != nil {
					return err
				}
				all = append(all, more...)
			}
			applied, err := objects.Apply(ctx, c, all)
			for _, obj := range applied {
				fmt.Fprintf(a.Out, "%s/%s applied\n", strings.ToLower(obj.GroupVersionKind().GroupKind().String()), obj.GetName())
			}
			return err
		},
	}
	cmd.Flags().StringArrayVarP(&flagged, "filename", "f", nil, "the same as a FILE argument")
	return cmd
}
