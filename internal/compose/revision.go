package compose

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
	"paddock.dev/paddock/internal/compose/engine"
	"paddock.dev/paddock/internal/kube"
)

const (
	byComposition = "composition"
	// revisionDigits is how much of its hash a revision's name has.
	revisionDigits = 7
)

// revisions keeps a copy of every version of a Composition.
type revisions struct{ client client.Client }

func setupRevisions(mgr manager.Manager) error {
	return errors.Join(
		kube.Index(mgr, &xpv1.CompositionRevision{}, byComposition, func(r *xpv1.CompositionRevision) string { return controllerUID(r) }),
		builder.ControllerManagedBy(mgr).For(&xpv1.Composition{}).Owns(&xpv1.CompositionRevision{}).
			Complete(reconcile.AsReconciler(mgr.GetClient(), &revisions{mgr.GetClient()})),
	)
}

func revisionsOf(ctx context.Context, r client.Reader, c *xpv1.Composition, opts ...client.ListOption) ([]xpv1.CompositionRevision, error) {
	var list xpv1.CompositionRevisionList
	err := r.List(ctx, &list, append(opts, client.MatchingFields{byComposition: string(c.UID)})...)
	return list.Items, err
}

func isRevisionOf(revision, composition string) bool {
	digits, ok := strings.CutPrefix(revision, composition+"-")
	return ok && len(digits) == revisionDigits
}

// Reconcile makes the Composition's current spec its latest revision, and says whether it can work.
func (r *revisions) Reconcile(ctx context.Context, c *xpv1.Composition) (reconcile.Result, error) {
	if c.DeletionTimestamp != nil {
		return reconcile.Result{}, nil
	}
	if err := r.revise(ctx, c); err != nil {
		return reconcile.Result{}, fmt.Errorf("revising Composition %q: %w", c.Name, err)
	}
	ready := condition(xpv1.TypeReady, true, xpv1.ReasonAvailable, "")
	if _, err := engine.Compile(&c.Spec); err != nil {
		ready = failed(xpv1.TypeReady, err)
	}
	ready.ObservedGeneration = c.Generation
	before := c.DeepCopy()
	if !meta.SetStatusCondition(&c.Status.Conditions, ready) {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{}, client.IgnoreNotFound(r.client.Status().Patch(ctx, c, client.MergeFrom(before)))
}

func (r *revisions) revise(ctx context.Context, c *xpv1.Composition) error {
	earlier, err := revisionsOf(ctx, r.client, c)
	if err != nil {
		return err
	}
	want, err := newRevision(c, earlier)
	if err != nil {
		return err
	}
	have, err := kube.Find[xpv1.CompositionRevision](ctx, r.client, "", want.Name)
	switch {
	case err != nil:
		return err
	case have == nil:
		return r.client.Create(ctx, want)
	case metav1.IsControlledBy(have, c) && have.Spec.Revision >= want.Spec.Revision:
		return nil
	}
	// The Composition was reverted to an earlier spec, or was deleted and applied again.
	want.ResourceVersion = have.ResourceVersion
	return r.client.Update(ctx, want)
}

// newRevision returns the revision for a Composition's current spec, numbered above all others.
func newRevision(c *xpv1.Composition, earlier []xpv1.CompositionRevision) (*xpv1.CompositionRevision, error) {
	form, err := json.Marshal([]any{c.Labels, c.Spec})
	if err != nil {
		return nil, err
	}
	hash := fmt.Sprintf("%x", sha256.Sum256(form))
	revision := &xpv1.CompositionRevision{
		Name:            c.Name + "-" + hash[:revisionDigits],
		Labels:          labels.Merge(c.Labels, labels.Set{xpv1.LabelCompositionName: labelValue(c.Name), xpv1.LabelCompositionHash: labelValue(hash)}),
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(c, xpv1.CompositionGroupVersionKind)},
		Spec:            xpv1.CompositionRevisionSpec{CompositionSpec: *c.Spec.DeepCopy(), Revision: 1},
	}
	for _, other := range earlier {
		if other.Name != revision.Name {
			revision.Spec.Revision = max(revision.Spec.Revision, other.Spec.Revision+1)
		}
	}
	return revision, nil
}

func labelValue(text string) string {
	return strings.TrimRight(shorten(text, validation.LabelValueMaxLength), ".-")
}
