// Package cli is the paddock command line.
//
// A command is a file with a function newXCommand(*program) and a line in newRootCommand. It parses,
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
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

// Headings of the help page. Every command names one as its GroupID.
const (
	groupSandboxes    = "sandboxes"
	groupEnvironments = "environments"
	groupApps         = "apps"
	groupOperate      = "operate"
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

	root.AddGroup(
		&cobra.Group{ID: groupSandboxes, Title: "Work with sandboxes:"},
		&cobra.Group{ID: groupEnvironments, Title: "Work with environments (Crossplane's composites and claims):"},
		&cobra.Group{ID: groupApps, Title: "Work with apps:"},
		&cobra.Group{ID: groupOperate, Title: "Run Paddock:"},
	)
	root.AddCommand(
		newCreateCommand(p),
		newExecCommand(p),
		newPauseCommand(p),
		newResumeCommand(p),
		newForkCommand(p),
		newKeepCommand(p),
		newMoveCommand(p),
		newSnapshotCommand(p),
		newRmCommand(p),
		newLsCommand(p),
		newCpCommand(p),
		newLogsCommand(p),
		newMCPCommand(p),
		newConsoleCommand(p),
		newTemplateCommand(p),
		newPoolCommand(p),
		newClaimCommand(p),
		newRenderCommand(p),
		newTreeCommand(p),
		newKeyCommand(p),
		newAppCommand(p),
		newClusterCommand(p),
		newMaintainCommand(p),
		newUpCommand(p),
		newDoctorCommand(p),
		newEnvCommand(p),
		newInstallCommand(p),
		newStatusCommand(p),
		newUninstallCommand(p),
		newOperatorCommand(p),
		newHostedNodeCommand(p),
		newServerCommand(p),
		newNodeCommand(p),
		newVersionCommand(p),
	)
	root.AddCommand(helpTopics()...)
	return root
}
