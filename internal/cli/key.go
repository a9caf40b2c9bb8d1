package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/rand"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/internal/server/keys"
)

var keyKind = &kind{
	gvk:      paddockv1.GroupVersion.WithKind("APIKey"),
	singular: "key", plural: "keys", resource: "apikeys",
	empty: &paddockv1.APIKey{}, emptyList: &paddockv1.APIKeyList{},
}

func newKeyCommand(p *program) *cobra.Command {
	return newKindCommand(p, keyKind, "Manage a namespace's API keys, which the E2B SDKs use", func(*paddockv1.APIKey) []cell { return nil }, newKeyCreateCommand(p))
}

func newKeyCreateCommand(p *program) *cobra.Command {
	return &cobra.Command{
		Use:               "create [NAME]",
		Short:             "Make a key, and print it this once",
		Example:           "  export E2B_API_KEY=$(paddock key create ci -n team)",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, name, err := p.connectTo(keyKind, append(args, "key-"+rand.String(5))[0])
			if err != nil {
				return err
			}
			key, err := keys.Create(cmd.Context(), c, name)
			if err != nil {
				return err
			}
			fmt.Fprintln(p.ErrOut, ref{keyKind, name.Name}.did("created"))
			_, err = fmt.Fprintln(p.Out, key)
			return err
		},
	}
}
