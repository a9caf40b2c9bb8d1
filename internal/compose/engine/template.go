package engine

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
)

// maxIncluded bounds the one way in which a Program can outgrow its Composition.
const maxIncluded = 50_000

type template struct {
	name string
	// base is nil if the template patches an earlier step's object.
	base    *unstructured.Unstructured
	patches []patch
	checks  []check
	details []detail
}

func (c *compiler) templates(specs []xpv1.ComposedTemplate, patchSets []xpv1.PatchSet, at *field.Path) {
	sets, names := map[string][]patch{}, map[string]bool{}
	for i, set := range patchSets {
		at := at.Child("patchSets").Index(i)
		c.unique(names, set.Name, at)
		sets[set.Name] = c.patches(set.Patches, nil, at)
	}
	clear(names)
	for i, spec := range specs {
		at := at.Child("resources").Index(i)
		t := &template{name: ptr.Deref(spec.Name, strconv.Itoa(i)), patches: c.patches(spec.Patches, sets, at)}
		if c.Anonymous != (spec.Name == nil) || t.name == "" {
			c.fail(at, "name every template or, outside a pipeline, none")
		}
		c.unique(names, t.name, at)
		if known := slices.Contains(c.order, t.name); !known || spec.Base.Raw != nil {
			t.base = &unstructured.Unstructured{}
			if json.Unmarshal(spec.Base.Raw, &t.base.Object) != nil || t.base.GetAPIVersion() == "" || t.base.GetKind() == "" {
				c.fail(at, "needs a base with apiVersion and kind")
			}
			if !known {
				c.order = append(c.order, t.name)
			}
		}
		for j, check := range spec.ReadinessChecks {
			t.checks = append(t.checks, c.check(check, at.Child("readinessChecks").Index(j)))
		}
		for j, detail := range spec.ConnectionDetails {
			t.details = append(t.details, c.detail(detail, at.Child("connectionDetails").Index(j)))
		}
		c.steps = append(c.steps, t.run)
	}
}

// patches expands patch sets in place. With nil sets, none may be named.
func (c *compiler) patches(specs []xpv1.Patch, sets map[string][]patch, parent *field.Path) []patch {
	var patches []patch
	for i, spec := range specs {
		at := parent.Child("patches").Index(i)
		if spec.Type != xpv1.PatchTypePatchSet || sets == nil {
			patches = append(patches, c.patch(spec, at))
			continue
		}
		name := ptr.Deref(spec.PatchSetName, "")
		set, ok := sets[name]
		if !ok {
			c.fail(at, "there is no patch set %q", name)
		}
		if c.included += len(set); c.included > maxIncluded {
			c.fail(at, "patch sets expand to more than %d patches", maxIncluded)
			return nil
		}
		patches = append(patches, set...)
	}
	return patches
}

// run never fails the pass: a template's error affects only its own object.
func (t *template) run(p *pass) error {
	r := p.resources[t.name]
	if t.base != nil {
		r.start(t.base, p.pipeline)
	}
	for i := range t.patches {
		p.patchResource(r, &t.patches[i])
	}
	if r.Observed == nil {
		return nil
	}
	if t.base != nil || len(t.checks) > 0 {
		r.Waiting, r.checked = p.checkReadiness(r, t.checks), len(t.checks) > 0
	}
	for _, detail := range t.details {
		if err := detail(p, r); err != nil {
			p.Faults = append(p.Faults, r.wrap(err))
		}
	}
	return nil
}

func (r *Resource) start(base *unstructured.Unstructured, keepName bool) {
	r.Object, r.Err, r.chosen = base.DeepCopy(), nil, chosenFields{}
	r.Type, r.baseNamespace = base.GroupVersionKind(), base.GetNamespace()
	if !keepName {
		r.Object.SetName("")
		r.Object.SetNamespace("")
	}
}

func (p *pass) patchResource(r *Resource, patch *patch) {
	source, target := p.in.Composite.Object, r.Object.Object
	switch patch.source {
	case environment:
		source = p.Environment
	case composed:
		if r.Observed == nil {
			return
		}
		source, target = r.Observed.Object, p.Composite.Object
	}
	if patch.target == environment {
		target = p.Environment
	}
	before := guardedValues(r.Object)
	switch err := patch.apply(source, target, &p.written); {
	case err == nil:
		if patch.target == composed {
			p.trackChoices(r, patch, before)
		}
	case errors.Is(err, ErrAbsent) && r.Observed != nil && (p.pipeline || patch.target != composed):
		p.warn(r.wrap(err))
	case patch.target != composed:
		p.Faults = append(p.Faults, r.wrap(err))
	default:
		r.hold(err)
	}
}

// hold keeps the object from being written. The first error is kept, unless it only waits for a value.
func (r *Resource) hold(err error) {
	if r.Err == nil || errors.Is(r.Err, ErrAbsent) && !errors.Is(err, ErrAbsent) {
		r.Err = err
	}
}

func (r *Resource) wrap(err error) error { return fmt.Errorf("resource %q: %w", r.Name, err) }
