package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
	"paddock.dev/paddock/internal/compose/xrd"
)

// Input is all that a pass looks at. None of it is changed.
type Input struct {
	Composite xrd.Composite
	// Definition may be nil, and then nothing is checked against a schema.
	Definition *xrd.Definition
	// Observed holds what exists, in the order of the composite's resourceRefs, with nil for gaps.
	Observed           []*unstructured.Unstructured
	EnvironmentConfigs []xpv1.EnvironmentConfig
	// Secret finds a connection Secret, or returns nil.
	Secret func(types.NamespacedName) (*corev1.Secret, error)
	// Scope says where a kind's objects live. It returns "" for a kind that it does not know.
	Scope func(schema.GroupVersionKind) xpv1.Scope
}

// Output is the desired state.
type Output struct {
	// Composite has had the patches that go to it.
	Composite xrd.Composite
	// Resources are in the order of their templates.
	Resources []*Resource
	// Obsolete are the observed objects whose templates are gone.
	Obsolete    []*unstructured.Unstructured
	Details     map[string][]byte
	Environment map[string]any
	// Faults are errors that were confined to one template.
	Faults   []error
	Warnings []string
}

// Resource is one composed object.
type Resource struct {
	// Name is the template's name, or an anonymous one's position.
	Name string
	Type schema.GroupVersionKind
	// Object is what to write. It is nil if Err is set, and the existing object must then stay as it is.
	Object *unstructured.Unstructured
	Err    error
	// Observed is nil if the object does not exist.
	Observed *unstructured.Unstructured
	// Waiting says why the object is not ready. It is empty if it is.
	Waiting string

	baseNamespace string
	checked       bool // by the template's own readiness checks
	chosen        chosenFields
}

const notCreated = "not created yet"

// pass is one run of a Program.
type pass struct {
	*Program
	*Output
	in        Input
	resources map[string]*Resource
	written   int // bytes, by patches
}

// Render makes one pass over what is observed. It returns an error only if that affects every template.
func (program *Program) Render(in Input) (*Output, error) {
	if got, want := xpv1.TypeReferenceTo(in.Composite.GroupVersionKind()), program.Spec.CompositeTypeRef; got != want {
		return nil, fmt.Errorf("the Composition is for %s %s, not for %s %s", want.APIVersion, want.Kind, got.APIVersion, got.Kind)
	}
	p := &pass{Program: program, in: in, resources: map[string]*Resource{}, Output: &Output{
		Composite: in.Composite.Clone(), Details: map[string][]byte{}, Environment: map[string]any{},
	}}
	for _, name := range p.order {
		p.add(name)
	}
	p.associate()
	for _, step := range p.steps {
		if err := step(p); err != nil {
			return nil, err
		}
	}
	p.publish()
	p.finishResources()
	p.finishComposite()
	return p.Output, nil
}

func (p *pass) add(name string) *Resource {
	r := &Resource{Name: name, Waiting: notCreated}
	p.resources[name], p.Resources = r, append(p.Resources, r)
	return r
}

// associate gives each observed object to its template: by annotation, or else by position.
func (p *pass) associate() {
	give := func(obj *unstructured.Unstructured, name string) {
		if r := p.resources[name]; r != nil && r.Observed == nil {
			r.Observed = obj
		} else {
			p.Obsolete = append(p.Obsolete, obj)
		}
	}
	var unnamed []int
	for i, obj := range p.in.Observed {
		if obj == nil {
			continue
		}
		if name := obj.GetAnnotations()[xpv1.AnnotationResourceName]; (name == "" || p.Anonymous) && i < len(p.order) {
			unnamed = append(unnamed, i)
		} else {
			give(obj, name)
		}
	}
	// These come last, so that a guess never displaces the object that names the template.
	for _, i := range unnamed {
		give(p.in.Observed[i], p.order[i])
	}
}

func (p *pass) finishResources() {
	taken := map[xrd.Ref]string{}
	for _, r := range p.Resources {
		if r.Err == nil {
			r.Err = p.identify(r)
		}
		if ref := xrd.RefTo(r.Object); r.Err == nil && ref.Name != "" {
			if other, ok := taken[ref]; ok {
				r.Err = fmt.Errorf("resource %q is %s too", other, ref)
			}
			taken[ref] = r.Name
		}
		if r.Err == nil {
			continue
		}
		r.Object, r.Waiting = nil, r.Err.Error()
		if p.pipeline && errors.Is(r.Err, ErrAbsent) {
			p.warn(r.wrap(r.Err))
		} else {
			p.Faults = append(p.Faults, r.wrap(r.Err))
		}
	}
}

func (p *pass) finishComposite() {
	if p.in.Definition != nil {
		for _, path := range xrd.Conform(p.Composite.Object, p.in.Definition.Composite) {
			p.warn(fmt.Errorf("a patch writes %s, which the schema of %s drops", path, p.Composite.GetKind()))
		}
	}
	if !p.pipeline {
		p.Composite.Restore(p.in.Composite)
		return
	}
	// A pipeline can change only a composite's status.
	status, ok := p.Composite.Object["status"]
	if p.Composite = p.in.Composite.Clone(); ok {
		p.Composite.Object["status"] = status
	}
}

func (p *pass) warn(err error) { p.Warnings = append(p.Warnings, err.Error()) }

// Ready returns the composite's Ready condition.
func (o *Output) Ready() metav1.Condition {
	var unready []string
	for _, r := range o.Resources {
		if r.Waiting != "" {
			unready = append(unready, r.Name)
		}
	}
	if len(unready) == 0 {
		return metav1.Condition{Type: xpv1.TypeReady, Status: metav1.ConditionTrue, Reason: xpv1.ReasonAvailable}
	}
	slices.Sort(unready)
	return metav1.Condition{
		Type: xpv1.TypeReady, Status: metav1.ConditionFalse, Reason: xpv1.ReasonCreating,
		Message: "Unready resources: " + strings.Join(unready, ", "),
	}
}
