package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
	"paddock.dev/paddock/internal/compose/fieldpath"
	"paddock.dev/paddock/internal/compose/transform"
)

// ErrNoEnvironmentConfig is the error for an EnvironmentConfig that is needed and missing.
var ErrNoEnvironmentConfig = errors.New("missing EnvironmentConfig")

// chooser picks EnvironmentConfigs, in the order to merge them.
type chooser func(*pass) ([]xpv1.EnvironmentConfig, error)

func (c *compiler) environment(spec *xpv1.EnvironmentConfiguration, at *field.Path) {
	c.steps = append(c.steps, func(p *pass) error {
		p.Environment = merge(decodeData(spec.DefaultData), p.Environment, xpv1.MergeOptions{}).(map[string]any)
		return nil
	})
	optional := spec.Policy != nil && spec.Policy.Resolution == xpv1.FromFieldPathPolicyOptional
	for i, source := range spec.EnvironmentConfigs {
		c.source(source, optional, at.Child("environmentConfigs").Index(i))
	}
	for _, patch := range c.patches(spec.Patches, nil, at) {
		// Here the environment stands where a template's patch has the composed object.
		inward := patch.source == composite || patch.target == environment
		c.openEnvironment = c.openEnvironment || inward && !patch.closed
		c.steps = append(c.steps, func(p *pass) error {
			if inward {
				return patch.apply(p.in.Composite.Object, p.Environment, &p.written)
			}
			return patch.apply(p.Environment, p.Composite.Object, &p.written)
		})
	}
}

func (c *compiler) source(spec xpv1.EnvironmentSource, optional bool, at *field.Path) {
	var choose chooser
	switch {
	case spec.Type == xpv1.EnvironmentSourceSelector && spec.Selector != nil:
		choose = c.selector(spec.Selector, at.Child("selector"))
	case spec.Type != xpv1.EnvironmentSourceSelector && spec.Ref != nil:
		choose = byName(spec.Ref.Name, optional)
	default:
		c.fail(at, "needs ref or selector, as its type says")
	}
	var to fieldpath.Path
	if spec.ToFieldPath != "" {
		to = c.path(spec.ToFieldPath, at.Child("toFieldPath"))
	}
	c.steps = append(c.steps, func(p *pass) error {
		configs, err := choose(p)
		for _, config := range configs {
			existing, _, _ := to.Get(p.Environment) // Set meets the same error.
			err = cmp.Or(err, to.Set(p.Environment, merge(existing, decodeData(config.Data), xpv1.MergeOptions{})))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", at, err)
		}
		return nil
	})
}

func byName(name string, optional bool) chooser {
	return func(p *pass) ([]xpv1.EnvironmentConfig, error) {
		switch i := slices.IndexFunc(p.in.EnvironmentConfigs, func(config xpv1.EnvironmentConfig) bool { return config.Name == name }); {
		case i >= 0:
			return p.in.EnvironmentConfigs[i : i+1], nil
		case optional:
			return nil, nil
		}
		return nil, fmt.Errorf("%w %q", ErrNoEnvironmentConfig, name)
	}
}

func (c *compiler) selector(spec *xpv1.EnvironmentSelector, at *field.Path) chooser {
	sortBy := c.path(cmp.Or(spec.SortByFieldPath, "metadata.name"), at.Child("sortByFieldPath"))
	c.oneOf(at.Child("mode"), spec.Mode, "Single", xpv1.EnvironmentSelectorMultiple)
	if spec.MaxMatch != nil && *spec.MaxMatch < 0 {
		c.fail(at.Child("maxMatch"), "cannot be negative")
	}
	paths := make([]fieldpath.Path, len(spec.MatchLabels))
	for i, label := range spec.MatchLabels {
		if label.Type != xpv1.EnvironmentLabelValue {
			paths[i] = c.path(label.ValueFromFieldPath, at.Child("matchLabels").Index(i).Child("valueFromFieldPath"))
		}
	}
	return func(p *pass) ([]xpv1.EnvironmentConfig, error) {
		want := labels.Set{}
		for i, label := range spec.MatchLabels {
			switch value := paths[i].Text(p.in.Composite.Object); {
			case paths[i] == nil:
				want[label.Key] = label.Value
			case value != "":
				want[label.Key] = value
			case label.FromFieldPathPolicy != xpv1.FromFieldPathPolicyOptional:
				return nil, fmt.Errorf("%s %w", paths[i], ErrAbsent)
			}
		}
		if len(want) == 0 {
			return nil, nil
		}
		matches := slices.DeleteFunc(slices.Clone(p.in.EnvironmentConfigs), func(config xpv1.EnvironmentConfig) bool {
			return !labels.SelectorFromValidatedSet(want).Matches(labels.Set(config.Labels))
		})
		return narrow(matches, spec, sortBy, want)
	}
}

func narrow(matches []xpv1.EnvironmentConfig, spec *xpv1.EnvironmentSelector, sortBy fieldpath.Path, want labels.Set) ([]xpv1.EnvironmentConfig, error) {
	single := spec.Mode != xpv1.EnvironmentSelectorMultiple
	switch {
	case single && len(matches) == 0, !single && len(matches) < int(spec.MinMatch):
		return nil, fmt.Errorf("%w: only %d with the labels %s", ErrNoEnvironmentConfig, len(matches), want)
	case single && len(matches) > 1:
		return nil, fmt.Errorf("%d EnvironmentConfigs have the labels %s, and mode Single needs one", len(matches), want)
	}
	keys := map[string]any{}
	for _, config := range matches {
		obj, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&config)
		if err == nil {
			keys[config.Name], _, err = sortBy.Get(obj)
		}
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(matches, func(a, b xpv1.EnvironmentConfig) int {
		return cmp.Or(compareValues(keys[a.Name], keys[b.Name]), cmp.Compare(a.Name, b.Name))
	})
	if spec.MaxMatch != nil && !single {
		matches = matches[:min(len(matches), int(*spec.MaxMatch))]
	}
	return matches, nil
}

// compareValues orders numbers by size and strings as text. Anything else counts as zero and empty.
func compareValues(a, b any) int {
	key := func(value any) (number float64, text string) {
		number, _ = value.(float64)
		integer, _ := value.(int64)
		text, _ = value.(string)
		return number + float64(integer), text
	}
	numberA, textA := key(a)
	numberB, textB := key(b)
	return cmp.Or(cmp.Compare(numberA, numberB), cmp.Compare(textA, textB))
}

func decodeData(data map[string]extv1.JSON) map[string]any {
	decoded := make(map[string]any, len(data))
	for key, value := range data {
		decoded[key] = transform.Value(value)
	}
	return decoded
}
