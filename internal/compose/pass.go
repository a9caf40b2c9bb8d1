package compose

import (
	"context"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
	"paddock.dev/paddock/internal/compose/fieldpath"
	"paddock.dev/paddock/internal/compose/xrd"
)

// The longest messages that conditions and events get.
const (
	maxMessage = 8 << 10
	maxNote    = 1 << 10
)

// pass is one reconciliation of a composite or a claim.
type pass struct {
	*instances
	kind *served
	// stored is what the API server has, and obj what it should have.
	stored, obj *unstructured.Unstructured
	conditions  []metav1.Condition
	refused     bool // the API server has refused obj's status
}

// errOutdated ends a pass whose object has changed meanwhile. The change triggers another pass.
var errOutdated = errors.New("the object has changed")

// stalled marks a terminal error: only a change to a watched object can fix it, so it is not retried.
type stalled struct{ error }

// set keeps only the last condition of a type, or a replaced one would count as a transition.
func (p *pass) set(conditions ...metav1.Condition) {
	for _, c := range conditions {
		meta.SetStatusCondition(&p.conditions, c)
	}
}

// save writes all of obj but its status.
func (p *pass) save(ctx context.Context) error {
	stored, err := p.kind.Update(ctx, p.stored, p.obj)
	if apierrors.IsConflict(err) {
		return errOutdated
	}
	if err != nil || stored == p.stored {
		return err
	}
	status, ok := p.obj.Object["status"]
	if p.stored, p.obj = stored, stored.DeepCopy(); ok {
		p.obj.Object["status"] = status
	}
	return nil
}

func (p *pass) finalize(ctx context.Context, finalizer string) error {
	controllerutil.RemoveFinalizer(p.obj, finalizer)
	return client.IgnoreNotFound(p.save(ctx))
}

// report is the one writer of status. It returns the errors that are worth another try.
func (p *pass) report(ctx context.Context, err error) error {
	if errors.Is(err, errOutdated) {
		return err
	}
	if err != nil {
		p.set(failed(xpv1.TypeSynced, err))
	}
	if _, ok := errors.AsType[stalled](err); ok {
		err = nil
	}
	if len(p.conditions) == 0 {
		return err
	}
	conditions := xrd.Conditions(p.stored)
	before := syncedMessage(conditions)
	for _, c := range p.conditions {
		c.ObservedGeneration = p.stored.GetGeneration()
		meta.SetStatusCondition(&conditions, c)
	}
	status, writeErr := runtime.DefaultUnstructuredConverter.ToUnstructured(&xpv1.ConditionedStatus{Conditions: conditions})
	if writeErr == nil {
		writeErr = p.writeStatus(ctx, status["conditions"])
	}
	if apierrors.IsInvalid(writeErr) && !p.refused {
		// A patch put something in the status that its schema refuses. Report that error without the patched status.
		p.obj, p.refused = p.stored.DeepCopy(), true
		return p.report(ctx, errors.Join(err, writeErr))
	}
	if message := syncedMessage(conditions); writeErr == nil && message != "" && message != before {
		p.events.Eventf(p.stored, nil, corev1.EventTypeWarning, "ComposeResources", "Compose", "%s", shorten(message, maxNote))
	}
	if apierrors.IsConflict(writeErr) {
		return errOutdated
	}
	return errors.Join(err, client.IgnoreNotFound(writeErr))
}

func (p *pass) writeStatus(ctx context.Context, conditions any) error {
	if err := (fieldpath.Path{"status", "conditions"}).Set(p.obj.Object, conditions); err != nil {
		return err
	}
	return p.kind.UpdateStatus(ctx, p.stored, p.obj)
}

func syncedMessage(conditions []metav1.Condition) string {
	if synced := meta.FindStatusCondition(conditions, xpv1.TypeSynced); synced != nil {
		return synced.Message
	}
	return ""
}

func condition(kind string, holds bool, reason, message string) metav1.Condition {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	return metav1.Condition{Type: kind, Status: status, Reason: reason, Message: shorten(message, maxMessage)}
}

func failed(kind string, err error) metav1.Condition {
	return condition(kind, false, xpv1.ReasonReconcileError, strings.ReplaceAll(err.Error(), "\n", "; "))
}

func shorten(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
