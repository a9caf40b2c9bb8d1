// Package cli is the paddock command line.
//
// A command is a function newXCommand(*program), which newRootCommand puts in a group. It parses,
// calls a package named for its subject, and renders:
//
//   - cmd.Context() ends at the first SIGINT or SIGTERM. A second one kills the program.
//   - p.connect() gives the client and the namespace. It makes no request.
//   - Results go to p.Out, through an output where -o applies. Progress and notes go to p.ErrOut.
//   - A returned error is printed as one line, and the exit code is 1. An exitCode sets another.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"paddock.dev/paddock/internal/version"
)

// exitInterrupted is what a shell reports for a program that SIGINT ended.
const exitInterrupted = 130

// program is what every command shares: the standard streams and the global flags.
type program struct {
	genericiooptions.IOStreams

	kubeconfig  string
	kubeContext string
	namespace   string
	logs        logOptions

	cluster *cluster // nil until connect
}

// exitCode is an error that ends the program with that code and no message.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// Main runs the command line and returns its exit code.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	p := &program{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}
	return p.run(ctx, args)
}

func (p *program) run(ctx context.Context, args []string) int {
	root := newRootCommand(p)
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		return exitInterrupted
	}
	p.report(err)
	return 1
}

// report prints an error.
func (p *program) report(err error) {
	message := err.Error()
	if p.cluster != nil {
		message = oneLine(explain(err, p.cluster.config.Host, p.cluster.namespace))
	}
	fmt.Fprintln(p.ErrOut, "paddock:", message)
}

// Commands returns every command, to be documented.
func Commands() *cobra.Command { return newRootCommand(&program{}) }

func newRootCommand(p *program) *cobra.Command {
	root := &cobra.Command{
		Use:           "paddock",
		Short:         "Run, pause, fork and snapshot sandboxes",
		Long:          overview,
		Example:       tour,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(p.In)
	root.SetOut(p.Out)
	root.SetErr(p.ErrOut)
	root.SetFlagErrorFunc(explainFlag)

	flags := root.PersistentFlags()
	flags.StringVarP(&p.namespace, "namespace", "n", "", "namespace to work in (default: the context's)")
	flags.StringVar(&p.kubeconfig, "kubeconfig", "", `kubeconfig file (default: $KUBECONFIG, then that of "paddock up", then kubectl's)`)
	flags.StringVar(&p.kubeContext, "context", "", "kubeconfig context to use")

	group := func(id, title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: id, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = id
		}
		root.AddCommand(commands...)
	}
	group("sandboxes", "Work with sandboxes:",
		newCreateCommand(p), newRmCommand(p), newLsCommand(p),
		newExecCommand(p), newCpCommand(p), newLogsCommand(p),
		newPauseCommand(p), newResumeCommand(p), newForkCommand(p), newKeepCommand(p), newMoveCommand(p), newSnapshotCommand(p),
		newHistoryCommand(p), newCheckpointCommand(p), newRollbackCommand(p), newDiffCommand(p), newRestartCommand(p),
		newTemplateCommand(p), newPoolCommand(p), newClaimCommand(p),
		newMCPCommand(p), newConsoleCommand(p),
	)
	group("environments", "Work with environments (Crossplane's composites and claims):", newRenderCommand(p), newTreeCommand(p))
	group("apps", "Work with apps:", newAppCommand(p), newClusterCommand(p))
	group("operate", "Run Paddock:",
		newUpCommand(p), newDoctorCommand(p), newEnvCommand(p),
		newInstallCommand(p), newStatusCommand(p), newUninstallCommand(p),
		newKeyCommand(p), newMaintainCommand(p), newServerCommand(p), newNodeCommand(p),
	)
	root.AddCommand(newVersionCommand(p), newOperatorCommand(p), newHostedNodeCommand(p))
	root.AddCommand(helpTopics()...)
	return root
}

func newVersionCommand(p *program) *cobra.Command {
	return &cobra.Command{
		Use:               "version",
		Short:             "Print the version of this program",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Fprintf(p.Out, "paddock %s %s %s/%s\n", version.String(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return err
		},
	}
}
