package cli

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
)

// kind is a kind of object that arguments can name.
type kind struct {
	gvk              schema.GroupVersionKind
	singular, plural string   // what Paddock calls it
	resource         string   // what the API calls it
	aliases          []string // what else kubectl calls it
	empty            client.Object
	emptyList        client.ObjectList
}

var (
	sandboxKind = &kind{
		gvk:      agentsv1.GroupVersion.WithKind("Sandbox"),
		singular: "sandbox", plural: "sandboxes", resource: "sandboxes",
		empty: &agentsv1.Sandbox{}, emptyList: &agentsv1.SandboxList{},
	}
	snapshotKind = &kind{
		gvk:      paddockv1.GroupVersion.WithKind("SandboxSnapshot"),
		singular: "snapshot", plural: "snapshots", resource: "sandboxsnapshots",
		aliases: []string{"snap"},
		empty:   &paddockv1.SandboxSnapshot{}, emptyList: &paddockv1.SandboxSnapshotList{},
	}
	kinds = []*kind{sandboxKind, snapshotKind}
)

// isCalled reports whether a word is one of the kind's names, with or without its API group.
func (k *kind) isCalled(word string) bool {
	word = strings.TrimSuffix(strings.ToLower(word), "."+k.gvk.Group)
	return slices.Contains([]string{k.singular, k.plural, k.resource, strings.ToLower(k.gvk.Kind)}, word) || slices.Contains(k.aliases, word)
}

// kindCalled finds one of kinds by any of its names. It is nil if there is none.
func kindCalled(word string) *kind {
	for _, k := range kinds {
		if k.isCalled(word) {
			return k
		}
	}
	return nil
}

// ref names an object in the namespace.
type ref struct {
	kind *kind
	name string
}

func (r ref) String() string { return r.kind.singular + "/" + r.name }

// did is the line that tells people what has been done to an object.
func (r ref) did(what string) string { return r.String() + " " + what }

// parseRef reads KIND/NAME, or a bare NAME of the assumed kind.
func parseRef(arg string, assumed *kind) (ref, error) {
	r := ref{assumed, arg}
	if word, name, ok := strings.Cut(arg, "/"); ok {
		if r.name = name; !assumed.isCalled(word) {
			r.kind = kindCalled(word)
		}
		if r.kind == nil {
			return ref{}, fmt.Errorf("unknown kind %q in %q: use NAME or %s/NAME", word, arg, assumed.singular)
		}
	}
	if len(validation.IsDNS1123Subdomain(r.name)) > 0 {
		return ref{}, fmt.Errorf(`%q is not a valid name: use up to 253 lower-case letters, digits, "-" and ".", with a letter or digit at each end`, r.name)
	}
	return r, nil
}

// parseName reads the name of an object that must be of this kind.
func (k *kind) parseName(arg string) (string, error) {
	r, err := parseRef(arg, k)
	if err == nil && r.kind != k {
		return "", fmt.Errorf("%s is a %s, and a %s is needed here", arg, r.kind.singular, k.singular)
	}
	return r.name, err
}

// parseTargets reads "[KINDS] [NAME...]". Only a plural is read as a kind, since "sandbox" and
// "snapshot" are likely names.
func parseTargets(args []string) (*kind, []ref, error) {
	assumed := sandboxKind
	if len(args) > 0 {
		if i := slices.IndexFunc(kinds, func(k *kind) bool { return k.plural == args[0] }); i >= 0 {
			assumed, args = kinds[i], args[1:]
		}
	}
	var refs []ref
	for _, arg := range args {
		r, err := parseRef(arg, assumed)
		if err != nil {
			return nil, nil, err
		}
		refs = append(refs, r)
	}
	return assumed, refs, nil
}
