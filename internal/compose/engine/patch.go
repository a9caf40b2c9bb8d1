package engine

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
	"paddock.dev/paddock/internal/compose/fieldpath"
	"paddock.dev/paddock/internal/compose/transform"
)

// ErrAbsent is the error of a required patch whose source has no value yet.
var ErrAbsent = errors.New("is required but not set yet")

// maxWritten bounds what the patches of one pass write, which wildcards and indexes multiply.
const maxWritten = 64 << 20

// patchSide is what a patch reads or writes.
type patchSide int

const (
	composite patchSide = iota
	composed
	environment
)

type patch struct {
	at             *field.Path
	source, target patchSide
	from           []fieldpath.Path
	// format combines the values. It is nil for a patch of one field.
	format     *string
	transforms []transform.Func
	to         fieldpath.Path
	required   bool
	// merge is nil if the value replaces the target's.
	merge *xpv1.MergeOptions
	// closed is true if the value is always one that the Composition spells out.
	closed bool
}

func (c *compiler) patch(spec xpv1.Patch, at *field.Path) patch {
	policy := cmp.Or(spec.Policy, &xpv1.PatchPolicy{})
	p := patch{at: at, merge: mergeOptions(policy), required: ptr.Deref(policy.FromFieldPath, "") == xpv1.FromFieldPathPolicyRequired}
	c.oneOf(at.Child("policy", "fromFieldPath"), string(ptr.Deref(policy.FromFieldPath, "")), "Optional", "Required")
	if p.merge == nil {
		c.oneOf(at.Child("policy", "toFieldPath"), policy.ToFieldPath, "Replace", "MergeObjects", "MergeObjectsAppendArrays", "ForceMergeObjects", "ForceMergeObjectsAppendArrays")
	}
	switch spec.Type {
	case "", xpv1.PatchTypeFromCompositeFieldPath, xpv1.PatchTypeCombineFromComposite:
		p.source, p.target = composite, composed
	case xpv1.PatchTypeToCompositeFieldPath, xpv1.PatchTypeCombineToComposite:
		p.source, p.target = composed, composite
	case xpv1.PatchTypeFromEnvironmentFieldPath, xpv1.PatchTypeCombineFromEnvironment:
		p.source, p.target = environment, composed
	case xpv1.PatchTypeToEnvironmentFieldPath, xpv1.PatchTypeCombineToEnvironment:
		p.source, p.target = composed, environment
	default:
		c.fail(at, "a patch of type %q cannot stand here", spec.Type)
		return p
	}
	switch combines := strings.HasPrefix(string(spec.Type), "Combine"); {
	case combines && (spec.Combine == nil || len(spec.Combine.Variables) == 0 || spec.ToFieldPath == nil):
		c.fail(at, "needs combine and toFieldPath")
	case combines:
		c.oneOf(at.Child("combine", "strategy"), spec.Combine.Strategy, "string")
		p.format = &spec.Combine.String.Format
		for i, variable := range spec.Combine.Variables {
			p.from = append(p.from, c.path(variable.FromFieldPath, at.Child("combine", "variables").Index(i)))
		}
	case spec.FromFieldPath == nil:
		c.fail(at, "needs fromFieldPath")
	default:
		p.to = c.path(*spec.FromFieldPath, at.Child("fromFieldPath"))
		p.from = []fieldpath.Path{p.to}
	}
	if spec.ToFieldPath != nil {
		p.to = c.path(*spec.ToFieldPath, at.Child("toFieldPath"))
	}
	for i, t := range spec.Transforms {
		f, err := transform.Compile(t, at.Child("transforms").Index(i))
		if err != nil {
			c.errs = append(c.errs, err)
			continue
		}
		p.transforms, p.closed = append(p.transforms, f), p.closed || transform.Closed(t)
	}
	c.openEnvironment = c.openEnvironment || p.target == environment && !p.closed
	return p
}

// apply adds the size of what it writes to written.
func (p *patch) apply(source, target map[string]any, written *int) error {
	value, found, err := p.read(source)
	if found && err == nil {
		err = p.write(target, value, written)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", p.at, err)
	}
	return nil
}

func (p *patch) read(source map[string]any) (value any, found bool, err error) {
	values := make([]any, len(p.from))
	for i, path := range p.from {
		if values[i], found, err = path.Get(source); !found {
			if err == nil && p.required {
				err = fmt.Errorf("%s %w", path, ErrAbsent)
			}
			return nil, false, err
		}
	}
	value = values[0]
	if p.format != nil {
		if value, err = transform.Format(*p.format, values...); err != nil {
			return nil, false, fmt.Errorf("combine: %w", err)
		}
	}
	for i, f := range p.transforms {
		if value, err = f(value); err != nil {
			// The composite's values may be quoted, since whoever reads its conditions can read them.
			if unknown, ok := errors.AsType[*transform.UnknownKeyError](err); ok && p.source == composite {
				err = fmt.Errorf("%w: %.80q", err, unknown.Key)
			}
			return nil, false, fmt.Errorf("transforms[%d]: %w", i, err)
		}
	}
	return value, true, nil
}

func (p *patch) write(target map[string]any, value any, written *int) error {
	paths, err := p.to.Expand(target)
	if err != nil {
		return err
	}
	if len(paths) == 0 {
		return fmt.Errorf("%s matches nothing", p.to)
	}
	size := transform.Size(value, transform.ValueSize)
	for _, segment := range p.to {
		padding, _ := segment.(int)
		size += transform.ValueSize * (1 + min(padding, fieldpath.MaxIndex))
	}
	if *written+size*len(paths) > maxWritten {
		return fmt.Errorf("patches would write more than %d MiB", maxWritten>>20)
	}
	*written += size * len(paths)
	for _, path := range paths {
		value := runtime.DeepCopyJSONValue(value)
		if p.merge != nil {
			existing, _, _ := path.Get(target) // Set meets the same error.
			value = merge(existing, value, *p.merge)
		}
		if err := path.Set(target, value); err != nil {
			return err
		}
	}
	return nil
}
