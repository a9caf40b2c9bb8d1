package compose

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
	"paddock.dev/paddock/internal/compose/engine"
	"paddock.dev/paddock/internal/compose/live"
	"paddock.dev/paddock/internal/compose/xrd"
	"paddock.dev/paddock/internal/kube"
)

const (
	// annotationDepth counts the composites around an object, to stop one that composes itself.
	annotationDepth = "paddock.dev/depth"
	maxDepth        = 8

	concurrentWrites = 8
)

// parts is the objects of one composite, as one pass sees them.
type parts struct {
	pass *pass
	refs []xrd.Ref
	// observed has the object of each reference, or nil. Only what the composite controls counts.
	observed []*unstructured.Unstructured
	// kind remembers its answers, failures too, for the pass.
	kind func(schema.GroupVersionKind) watched
}

type watched struct {
	*live.Kind
	err error
}

func (p *pass) observe(ctx context.Context) *parts {
	kinds := map[schema.GroupVersionKind]watched{}
	s := &parts{pass: p, refs: p.composite().ResourceRefs(), kind: func(gvk schema.GroupVersionKind) watched {
		kind, ok := kinds[gvk]
		if !ok {
			kind.Kind, kind.err = p.store.Composed(ctx, gvk)
			kinds[gvk] = kind
		}
		return kind
	}}
	s.observed = make([]*unstructured.Unstructured, len(s.refs))
	for i, ref := range s.refs {
		if ref.Name == "" || s.kind(ref.GVK()).err != nil {
			continue
		}
		if obj := s.kind(ref.GVK()).Get(ref.Namespace, ref.Name); obj != nil && s.owns(obj) {
			s.observed[i] = obj
		}
	}
	return s
}

func (s *parts) owns(obj *unstructured.Unstructured) bool {
	return metav1.IsControlledBy(obj, s.pass.stored)
}

// unknown reports whether the object of a reference may exist, but cannot be read.
func (s *parts) unknown(i int) bool {
	if s.refs[i].Name == "" {
		return false
	}
	err := s.kind(s.refs[i].GVK()).err
	return err != nil && !errors.Is(err, live.ErrNotServed)
}

func (s *parts) scope(gvk schema.GroupVersionKind) xpv1.Scope {
	switch kind := s.kind(gvk); {
	case kind.err != nil:
		return ""
	case kind.Namespaced:
		return xpv1.ScopeNamespaced
	}
	return xpv1.ScopeCluster
}

// plan names the new objects, and returns references to all that exists or is about to.
func (s *parts) plan(out *engine.Output, anonymous bool) (refs []xrd.Ref) {
	for i, r := range out.Resources {
		usable := s.kind(r.Type).err == nil
		if r.Object != nil && r.Object.GetName() == "" {
			// The same name every time, so that a retry after a crash creates no duplicate.
			suffix := kube.NameHash(string(s.pass.stored.GetUID()) + r.Name)
			r.Object.SetName(kube.DeriveName(strings.TrimSuffix(r.Object.GetGenerateName(), "-"), suffix))
		}
		ref := r.Ref()
		switch {
		case anonymous && i < len(s.refs) && s.unknown(i):
			ref = s.refs[i]
		case !usable && r.Observed != nil:
			ref = xrd.RefTo(r.Observed)
		case !usable:
			ref.Name = ""
		}
		if ref.Name != "" || anonymous {
			refs = append(refs, ref)
		}
	}
	for i, ref := range s.refs {
		if (s.observed[i] != nil || s.unknown(i)) && !slices.ContainsFunc(refs, ref.Same) {
			refs = append(refs, ref)
		}
	}
	return refs
}

type written struct {
	changed  bool
	warnings []string
	err      error
}

// write applies the objects that rendered, and deletes the obsolete ones. One's failure does not stop the others.
func (s *parts) write(ctx context.Context, out *engine.Output) (w written) {
	applied, errs := make([]live.Applied, len(out.Resources)), make([]error, len(out.Resources))
	var group errgroup.Group
	group.SetLimit(concurrentWrites)
	for i, r := range out.Resources {
		if r.Object == nil {
			continue
		}
		kind := s.kind(r.Type)
		if errs[i] = errors.Join(kind.err, s.nest(ctx, r.Object)); errs[i] == nil {
			group.Go(func() error {
				applied[i], errs[i] = kind.Apply(ctx, r.Object, s.owns)
				return nil
			})
		}
	}
	_ = group.Wait() // Its errors are in errs.
	for i, r := range out.Resources {
		if errs[i] != nil {
			errs[i] = fmt.Errorf("resource %q: %w", r.Name, errs[i])
		}
		for _, path := range applied[i].Dropped {
			w.warnings = append(w.warnings, fmt.Sprintf("resource %q: the schema of %s drops %s", r.Name, r.Type.Kind, path))
		}
		w.changed = w.changed || applied[i].Object != nil && applied[i].Object != r.Observed
	}
	for _, obj := range out.Obsolete {
		// A template that was renamed may want the same object.
		if !slices.ContainsFunc(out.Resources, func(r *engine.Resource) bool { return r.Ref().Same(xrd.RefTo(obj)) }) {
			errs = append(errs, s.delete(ctx, obj))
		}
	}
	w.err = errors.Join(errs...)
	return w
}

func (s *parts) delete(ctx context.Context, obj *unstructured.Unstructured) error {
	return s.kind(obj.GroupVersionKind()).Delete(ctx, obj)
}

// nest records the depth of an object that is itself a composite or a claim.
func (s *parts) nest(ctx context.Context, obj *unstructured.Unstructured) error {
	if nested, err := s.pass.defines(ctx, obj.GroupVersionKind().GroupKind()); !nested {
		return err
	}
	depth, _ := strconv.ParseUint(s.pass.stored.GetAnnotations()[annotationDepth], 10, 8) // The outermost has none.
	if depth >= maxDepth {
		return fmt.Errorf("composites nest at most %d deep", maxDepth)
	}
	obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{annotationDepth: strconv.FormatUint(depth+1, 10)}))
	return nil
}
