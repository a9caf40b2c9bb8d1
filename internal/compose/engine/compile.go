// Package engine works out what a composite should be made of. It is pure: the controller and
// "paddock render" give it values and get values back.
//
// Compile translates every form of Composition into one list of steps, and Render runs them.
package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
	"paddock.dev/paddock/internal/compose/fieldpath"
)

// Program is a Composition that has been checked. It is safe for concurrent use.
type Program struct {
	// Spec is what was compiled.
	Spec *xpv1.CompositionSpec
	// Anonymous is true if templates have no names, and are known by their position.
	Anonymous bool

	pipeline bool
	steps    []func(*pass) error
	// order holds the name of each composed object, once.
	order []string
	// secret names the composed Secret of a composite that has none of its own.
	secret secretTemplate
	// openEnvironment is true if a composite's author can influence the environment.
	openEnvironment bool
}

// Compile checks a Composition. Each error begins with the path of what is wrong.
func Compile(spec *xpv1.CompositionSpec) (*Program, error) {
	c := compiler{Program: &Program{Spec: spec}}
	c.pipeline = spec.Mode == xpv1.ModePipeline || spec.Mode == "" && len(spec.Resources) == 0 && len(spec.Pipeline) > 0
	at := field.NewPath("spec")
	c.oneOf(at.Child("mode"), spec.Mode, xpv1.ModeResources, xpv1.ModePipeline)
	if spec.Environment != nil {
		c.environment(spec.Environment, at.Child("environment"))
	}
	switch {
	case c.pipeline && len(spec.Pipeline) == 0:
		c.fail(at.Child("pipeline"), "needs at least one step")
	case c.pipeline:
		names := map[string]bool{}
		for i, step := range spec.Pipeline {
			c.unique(names, step.Step, at.Child("pipeline").Index(i))
			c.function(step, at.Child("pipeline").Index(i))
		}
	case len(spec.Resources) == 0:
		c.fail(at.Child("resources"), "needs at least one template")
	default:
		c.Anonymous = spec.Resources[0].Name == nil
		c.templates(spec.Resources, spec.PatchSets, at)
	}
	if len(c.errs) > 0 {
		return nil, errors.Join(c.errs...)
	}
	return c.Program, nil
}

// compiler collects every mistake, so that one attempt shows them all.
type compiler struct {
	*Program
	errs     []error
	included int // patches, from patch sets
}

func (c *compiler) fail(at *field.Path, format string, args ...any) {
	c.errs = append(c.errs, fmt.Errorf("%s: %s", at, fmt.Sprintf(format, args...)))
}

func (c *compiler) unique(seen map[string]bool, name string, at *field.Path) {
	if seen[name] {
		c.fail(at, "the name %q is used twice", name)
	}
	seen[name] = true
}

// oneOf checks a field that may be empty. It does for files what the schema does in a cluster.
func (c *compiler) oneOf(at *field.Path, value string, allowed ...string) {
	if value != "" && !slices.Contains(allowed, value) {
		c.fail(at, "%q is not one of %s", value, strings.Join(allowed, ", "))
	}
}

func (c *compiler) path(text string, at *field.Path) fieldpath.Path {
	path, err := fieldpath.Parse(text)
	if err != nil {
		c.fail(at, "%v", err)
	}
	return path
}

// function recognizes a step by its input, since whoever installs a function chooses its name.
func (c *compiler) function(step xpv1.PipelineStep, at *field.Path) {
	var group string
	input, inputAt := step.Input, at.Child("input")
	if input != nil {
		group = input.GroupVersionKind().Group
	}
	switch {
	case group == xpv1.InputGroupPatchAndTransform:
		if input.Environment != nil {
			c.environment(input.Environment, inputAt.Child("environment"))
		}
		if input.WriteConnectionSecretToRef != nil {
			c.secretTemplate(input.WriteConnectionSecretToRef, inputAt.Child("writeConnectionSecretToRef"))
		}
		c.templates(input.Resources, input.PatchSets, inputAt)
	case group == xpv1.InputGroupEnvironmentConfigs:
		if input.Spec != nil {
			c.environment(input.Spec, inputAt.Child("spec"))
		}
	case strings.Contains(step.FunctionRef.Name, "auto-ready"):
		c.steps = append(c.steps, autoReady)
	default:
		c.fail(at, "function %q is not supported: only patch-and-transform, environment-configs and auto-ready are", step.FunctionRef.Name)
	}
}
