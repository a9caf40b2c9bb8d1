package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
)

func newCreateCommand(p *program) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create [NAME] [flags] [-- CMD...]",
		Short: "Start a sandbox",
		Long: `Start a sandbox, and return once commands can run in it.

With CMD, the sandbox runs that command and ends with it. Without, it idles until it is deleted,
even in an image that has no "sleep". Commands and values reach the sandbox as typed: Kubernetes'
$(NAME) is not expanded. A limit that is not given is the node's default. Limits reserve nothing
on the node without --reserve. The progress of a pull goes to standard error.

A template or a snapshot brings its own image, command, environment and limits.
With --template, NAME may be left out. The sandbox then comes from a pool of the template if one has
a member ready, unless --labels is given.

A create that fails or is interrupted deletes what it made.`,
		Example: `  paddock create dev
  paddock create web --image python:3.13 --memory 512Mi --ttl 2h -- python3 -m http.server
  paddock create copy --from-snapshot prepared
  name=$(paddock create --template python -o name)`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var opts paddock.CreateOptions
	addSpecFlags(cmd, &opts)
	cmd.Flags().Var(&nameValue{snapshotKind, &opts.Snapshot}, "from-snapshot", "snapshot to start from")
	cmd.Flags().Var((*ttlValue)(&opts.TTL), "ttl", "delete the sandbox after this long, such as 10m or 2h (default: never)")
	var idle time.Duration
	cmd.Flags().Var((*ttlValue)(&idle), "idle", "pause the sandbox when it has been unused for this long, and wake it on a request (default: never)")
	cmd.Flags().Var((*intervalValue)(&opts.CheckpointInterval), "checkpoint-interval", "most work that a crash may cost, such as 10s, or \"off\" (default: the node's, usually 1m)")
	cmd.Flags().StringToStringVarP(&opts.Labels, "labels", "l", nil, "`key=value` labels of the sandbox and its Pod, such as team=ml,tier=test")
	completeFlag(cmd, "from-snapshot", p.completeNames(snapshotKind))
	reserve := cmd.Flags().Bool("reserve", false, "also reserve --cpu, --memory and --disk on the node, for the sandbox and for each fork of it")
	cmd.Flags().Var(&nameValue{templateKind, &opts.Template}, "template", "template to start from")
	completeFlag(cmd, "template", p.completeNames(templateKind))
	out := addOutputFlag(cmd)
	nameless := func(args []string) bool { return len(args) == 0 && opts.Template != "" }
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if nameless(args) {
			return nil
		}
		return sandboxKind.nameThenCommand(cmd, args)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var name string
		if !nameless(args) {
			if name, err = sandboxKind.parseName(args[0]); err != nil {
				return err
			}
			opts.Command = args[1:]
		}
		if *reserve {
			if opts.Resources.Requests = opts.Resources.Limits; len(opts.Resources.Limits) == 0 {
				return usageError(cmd, "--reserve needs --cpu, --memory or --disk")
			}
		}
		if idle > 0 {
			opts.Annotations = map[string]string{paddockv1.PauseWhenIdleAnnotation: idle.String(), paddockv1.WakeOnTrafficAnnotation: "true"}
		}
		if opts.Template != "" && opts.Image != "" {
			return errors.New("a sandbox that starts from a template takes its image from it")
		}
		if err := opts.Validate(); err != nil {
			return err
		}
		c, err := p.connect()
		if err != nil {
			return err
		}
		progress := newProgress(p.ErrOut)
		opts.Progress = progress.show
		sb, err := c.verbs.Create(cmd.Context(), c.key(name), opts)
		progress.clear()
		if err != nil {
			return err
		}
		return out.print(p.Out, sb, ref{sandboxKind, sb.Name}.did("created")+leaseNote(sb, time.Now()))
	}
	return cmd
}

// addSpecFlags gives a command the flags that describe a sandbox's container.
func addSpecFlags(cmd *cobra.Command, opts *paddock.CreateOptions) {
	flags := cmd.Flags()
	flags.StringVar(&opts.Image, "image", "", "image to run (default: "+paddockv1.BaseImage+")")
	flags.VarP((*envValue)(&opts.Env), "env", "e", "set an environment variable; may be repeated")
	addLimitFlags(cmd, &opts.Resources.Limits)
}

func addLimitFlags(cmd *cobra.Command, limits *corev1.ResourceList) {
	flags := cmd.Flags()
	flags.Var(&limitValue{limits, corev1.ResourceCPU, "10m", "500m or 2"}, "cpu", "most CPU cores to use, such as 500m or 2")
	flags.Var(&limitValue{limits, corev1.ResourceMemory, "1Mi", "512Mi or 2Gi"}, "memory", "most memory to use, such as 512Mi or 2Gi")
	flags.Var(&limitValue{limits, corev1.ResourceEphemeralStorage, "1Mi", "512Mi or 10Gi"}, "disk", "most disk space to write, such as 10Gi")
}

// leaseNote ends a line about a sandbox with when it expires, if it does.
func leaseNote(sb *agentsv1.Sandbox, now time.Time) string {
	var note string
	switch end := paddock.EndOf(sb, now); {
	case end != nil:
		note = fmt.Sprintf(", lease %s (until %s)", leaseLeft(end, now), end.In(now.Location()).Format("Jan 2 15:04:05 MST"))
	case paddockv1.Lease(sb) > 0:
		note = fmt.Sprintf(", lease %s from its resume", duration.HumanDuration(paddockv1.Lease(sb)))
	}
	if note != "" && paddockv1.PausesAtExpiry(sb) {
		note += ", then paused"
	}
	return note
}
