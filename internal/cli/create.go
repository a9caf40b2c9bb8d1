package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	"paddock.dev/paddock/internal/sandbox/provision"
)

func newCreateCommand(p *program) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME [flags] [-- CMD...]",
		Short: "Start a sandbox",
		Long: `Start a sandbox, and return once commands can run in it.

With CMD, the sandbox runs that command and ends with it. Without, it idles until it is deleted,
even in an image that has no "sleep". Commands and values reach the sandbox as typed: Kubernetes'
$(NAME) is not expanded. A limit that is not given is the node's default. The progress of a pull
goes to standard error.

A template or a snapshot brings its own image, command, environment and limits, so only --ttl,
--idle and --labels go with one. A create that fails or is interrupted deletes what it made.`,
		Example: `  paddock create dev
  paddock create web --image python:3.13 --memory 512Mi --ttl 2h -- python3 -m http.server
  paddock create copy --from-snapshot prepared`,
		GroupID:           groupSandboxes,
		Args:              nameThenCommand,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var opts paddock.CreateOptions
	addSpecFlags(cmd, &opts)
	cmd.Flags().Var(&nameValue{snapshotKind, &opts.Snapshot}, "from-snapshot", "snapshot to start from")
	cmd.Flags().Var((*ttlValue)(&opts.TTL), "ttl", "delete the sandbox after this long, such as 10m or 2h (default: never)")
	var idle time.Duration
	cmd.Flags().Var((*ttlValue)(&idle), "idle", "pause the sandbox when it has been unused for this long, and wake it on a request (default: never)")
	cmd.Flags().StringToStringVarP(&opts.Labels, "labels", "l", nil, "`key=value` labels of the sandbox, such as team=ml,tier=test")
	completeFlag(cmd, "from-snapshot", p.completeNames(snapshotKind.gvk))
	var template string
	cmd.Flags().Var(&nameValue{templateKind, &template}, "template", "template to start from")
	completeFlag(cmd, "template", p.completeNames(templateKind.gvk))
	out := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		opts.Command = args[1:]
		if idle > 0 {
			opts.Annotations = map[string]string{paddockv1.PauseWhenIdleAnnotation: idle.String(), paddockv1.WakeOnTrafficAnnotation: "true"}
		}
		if template != "" && (opts.Snapshot != "" || opts.Image != "" || len(opts.Command)+len(opts.Env)+len(opts.Resources.Limits) > 0) {
			return errors.New("a sandbox that starts from a template takes its image, snapshot, command, environment and resources from it")
		}
		c, key, err := p.connectTo(args[0])
		if err != nil {
			return err
		}
		progress := newProgress(p.ErrOut)
		opts.Progress = progress.show
		sb, err := c.create(cmd.Context(), key, template, opts)
		progress.clear()
		if err != nil {
			return err
		}
		return out.print(p.Out, sb, created(sb.Name, sb.Spec.ShutdownTime, time.Now()))
	}
	return cmd
}

func (c *cluster) create(ctx context.Context, key client.ObjectKey, template string, opts paddock.CreateOptions) (*agentsv1.Sandbox, error) {
	if template == "" {
		return c.verbs.Create(ctx, key, opts)
	}
	sb, err := provision.FromTemplate(ctx, c, key.Namespace, key.Name, template)
	if err != nil || opts.TTL == 0 && len(opts.Labels)+len(opts.Annotations) == 0 {
		return sb, err
	}
	patch := client.MergeFrom(sb.DeepCopy())
	sb.Labels, sb.Annotations = labels.Merge(opts.Labels, sb.Labels), labels.Merge(opts.Annotations, sb.Annotations)
	if opts.TTL > 0 {
		sb.Spec.Lifecycle = agentsv1.DeleteAt(time.Now().Add(opts.TTL))
	}
	if err := c.Patch(ctx, sb, patch); err != nil {
		return nil, fmt.Errorf("sandbox %q is running, but without its lease, idle limit and labels: %w", key.Name, err)
	}
	return sb, nil
}

// addSpecFlags gives a command the flags that describe a sandbox's container.
func addSpecFlags(cmd *cobra.Command, opts *paddock.CreateOptions) {
	flags, limits := cmd.Flags(), &opts.Resources.Limits
	flags.StringVar(&opts.Image, "image", "", "image to run (default: "+paddockv1.BaseImage+")")
	flags.VarP((*envValue)(&opts.Env), "env", "e", "set an environment variable; may be repeated")
	flags.Var(&limitValue{limits, corev1.ResourceCPU, "10m", "500m or 2"}, "cpu", "most CPU cores to use, such as 500m or 2")
	flags.Var(&limitValue{limits, corev1.ResourceMemory, "1Mi", "512Mi or 2Gi"}, "memory", "most memory to use, such as 512Mi or 2Gi")
	flags.Var(&limitValue{limits, corev1.ResourceEphemeralStorage, "1Mi", "512Mi or 10Gi"}, "disk", "most disk space to write, such as 10Gi")
}

// created is the line that tells people of a new sandbox, and of its lease if it has one.
func created(name string, leaseEnd *metav1.Time, now time.Time) string {
	line := ref{sandboxKind, name}.did("created")
	if leaseEnd == nil {
		return line
	}
	return fmt.Sprintf("%s, lease %s (until %s)", line, leaseLeft(leaseEnd, now), leaseEnd.In(now.Location()).Format("Jan 2 15:04:05 MST"))
}
