package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// completionTimeout keeps a shell from hanging on a cluster that does not answer.
const completionTimeout = 2 * time.Second

// completeFlag sets how a flag's value is completed.
func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	utilruntime.Must(cmd.RegisterFlagCompletionFunc(flag, complete))
}

// completeNames completes the names of a kind's objects, leaving out those already given.
func (p *program) completeNames(k *kind) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		c, err := p.connect()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()

		kindPrefix := typed[:strings.Index(typed, "/")+1]
		var names []string
		onlyMetadata := &metav1.PartialObjectMetadataList{APIVersion: k.gvk.GroupVersion().String(), Kind: k.gvk.Kind + "List"}
		// A shell has nowhere to show an error, so it gets the names that did arrive.
		_ = c.each(ctx, onlyMetadata, func(obj client.Object) {
			if name := kindPrefix + obj.GetName(); strings.HasPrefix(name, typed) && !slices.Contains(args, name) {
				names = append(names, name)
			}
		}, client.InNamespace(c.namespace))
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

// completeFirst completes a first argument that names an object of kind k.
func (p *program) completeFirst(k *kind) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return p.completeNames(k)(cmd, args, typed)
	}
}

// completeTargets completes what parseTargets reads.
func (p *program) completeTargets(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	k, _, err := parseTargets(args)
	if word, _, ok := strings.Cut(typed, "/"); ok {
		k = kindCalled(word)
	}
	if err != nil || k == nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	names, directive := p.completeNames(k)(cmd, args, typed)
	if len(args) == 0 && typed != "" && strings.HasPrefix(snapshotKind.plural, typed) {
		names = append(names, snapshotKind.plural)
	}
	return names, directive
}
