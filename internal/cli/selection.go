package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// selection is the sandboxes or snapshots that a command line picks, by name or by label.
type selection struct {
	kind *kind
	refs []ref
	// selector is -l as it was typed.
	selector string
	labels   labels.Selector
}

// onSelection has a command take "[KINDS] [NAME...]" and -l. Before anything is asked of the
// cluster, misuse says what is wrong with the command line, if anything.
func (p *program) onSelection(cmd *cobra.Command, misuse func(selection) string, run func(context.Context, *cluster, selection) error) {
	var s selection
	cmd.Flags().StringVarP(&s.selector, "selector", "l", "", "only those with these labels, such as team=ml,tier!=test")
	cmd.ValidArgsFunction = p.completeTargets
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if s.kind, s.refs, err = parseTargets(args); err != nil {
			return err
		}
		if problem := misuse(s); problem != "" {
			return usageError(cmd, problem)
		}
		if s.labels, err = labels.Parse(s.selector); err != nil {
			return fmt.Errorf("-l %q is not a label selector: %w", s.selector, err)
		}
		c, err := p.connect()
		if err != nil {
			return err
		}
		return run(cmd.Context(), c, s)
	}
}

// search visits the objects with the selection's labels in a namespace, or in all if it is "".
// Those that Paddock keeps are visited only if kept is set.
func (c *cluster) search(ctx context.Context, s selection, namespace string, kept bool, visit func(client.Object)) error {
	return c.each(ctx, s.kind.emptyList, func(obj client.Object) {
		if kept || !keptByPaddock(obj) {
			visit(obj)
		}
	}, client.MatchingLabelsSelector{Selector: s.labels}, client.InNamespace(namespace))
}

// keptByPaddock reports whether an object is one that Paddock makes and deletes for itself.
func keptByPaddock(obj client.Object) bool {
	if snap, ok := obj.(*paddockv1.SandboxSnapshot); ok {
		return snap.Spec.Purpose != paddockv1.PurposeNamed
	}
	return obj.GetLabels()[agentsv1.SandboxWarmPoolLabel] != ""
}
