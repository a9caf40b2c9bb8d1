package compose

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
	"paddock.dev/paddock/internal/compose/engine"
	"paddock.dev/paddock/internal/compose/xrd"
)

// choose selects a composite's Composition and revision, records them in its spec, and returns the compiled program.
func (p *pass) choose(ctx context.Context) (*engine.Program, error) {
	xr := p.composite()
	var compositions xpv1.CompositionList
	if err := p.cache.List(ctx, &compositions, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	composition, err := chooseComposition(xr, &p.kind.def.Spec, compositions.Items)
	if err != nil {
		return nil, stalled{err}
	}
	revisions, err := revisionsOf(ctx, p.cache, composition, client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, err
	}
	revision, err := chooseRevision(xr, composition.Name, revisions)
	if err != nil {
		return nil, stalled{err}
	}
	program, err := p.compile(revision)
	if err != nil {
		return nil, stalled{fmt.Errorf("the Composition %q cannot work: %w", composition.Name, err)}
	}
	return program, cmp.Or(
		xr.Injected("compositionRef", "name").Set(xr.Object, composition.Name),
		xr.Injected("compositionRevisionRef", "name").Set(xr.Object, revision.Name),
	)
}

func (in *instances) compile(revision *xpv1.CompositionRevision) (*engine.Program, error) {
	key := fmt.Sprint(revision.UID, revision.Generation)
	if program, ok := in.programs.Get(key); ok {
		return program.(*engine.Program), nil
	}
	program, err := engine.Compile(revision.Spec.CompositionSpec.DeepCopy())
	if err == nil {
		in.programs.Add(key, program)
	}
	return program, err
}

// chooseComposition takes the enforced Composition, the named one, the default, or any that is selected.
func chooseComposition(xr xrd.Composite, def *xpv1.CompositeResourceDefinitionSpec, all []xpv1.Composition) (*xpv1.Composition, error) {
	name, selector := xr.Injected("compositionRef", "name").Text(xr.Object), xr.Selector("compositionSelector")
	switch {
	case def.EnforcedCompositionRef != nil:
		name = def.EnforcedCompositionRef.Name
	case name == "" && selector == nil && def.DefaultCompositionRef != nil:
		name = def.DefaultCompositionRef.Name
	}
	kind := xpv1.TypeReferenceTo(xr.GroupVersionKind())
	var matches []*xpv1.Composition
	for i := range all {
		c := &all[i]
		if c.Spec.CompositeTypeRef == kind && (c.Name == name || name == "" && selects(selector, c.Labels)) {
			matches = append(matches, c)
		}
	}
	switch {
	case len(matches) > 0:
		return matches[rand.IntN(len(matches))], nil
	case name != "":
		return nil, fmt.Errorf("there is no Composition %q for %s %s", name, kind.APIVersion, kind.Kind)
	}
	return nil, fmt.Errorf("there is no Composition for %s %s with the labels {%s}", kind.APIVersion, kind.Kind, labels.Set(selector))
}

// chooseRevision takes the pinned revision of a Composition, or the latest that is selected.
func chooseRevision(xr xrd.Composite, composition string, revisions []xpv1.CompositionRevision) (*xpv1.CompositionRevision, error) {
	pinned := xr.Injected("compositionRevisionRef", "name").Text(xr.Object)
	// A pin on another Composition's revision is left over from before a change of Composition.
	if xr.Injected("compositionUpdatePolicy").Text(xr.Object) == xpv1.UpdateManual && isRevisionOf(pinned, composition) {
		if i := slices.IndexFunc(revisions, func(r xpv1.CompositionRevision) bool { return r.Name == pinned }); i >= 0 {
			return &revisions[i], nil
		}
		return nil, fmt.Errorf("there is no CompositionRevision %q", pinned)
	}
	selector := xr.Selector("compositionRevisionSelector")
	var latest *xpv1.CompositionRevision
	for i := range revisions {
		if r := &revisions[i]; selects(selector, r.Labels) && (latest == nil || r.Spec.Revision > latest.Spec.Revision) {
			latest = r
		}
	}
	if latest == nil {
		return nil, fmt.Errorf("the Composition %q has no revision with the labels {%s}", composition, labels.Set(selector))
	}
	return latest, nil
}

func selects(selector, set labels.Set) bool {
	return labels.SelectorFromValidatedSet(selector).Matches(set)
}
