package compose

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
	"paddock.dev/paddock/internal/compose/engine"
	"paddock.dev/paddock/internal/compose/xrd"
)

func (p *pass) composite() xrd.Composite { return p.kind.def.Wrap(p.obj) }

// compose brings a composite's objects in line with its Composition, and reports on them.
func (p *pass) compose(ctx context.Context) error {
	program, err := p.choose(ctx)
	if err != nil {
		return err
	}
	controllerutil.AddFinalizer(p.obj, xpv1.FinalizerComposite)
	if err := p.composite().Configure(program.Spec); err != nil {
		return err
	}
	parts := p.observe(ctx)
	out, err := p.render(ctx, program, parts)
	if err != nil {
		return err
	}
	// Save the references first, so that deletion finds everything that was created.
	refs := parts.plan(out, program.Anonymous)
	if err := p.composite().SetResourceRefs(refs); err != nil {
		return err
	}
	rendered := p.stored
	if err := p.save(ctx); err != nil {
		return err
	}
	written := parts.write(ctx, out)
	if written.changed || p.stored != rendered {
		// Render again, or the status would be stale at once. Saving an older copy of the
		// composite would also revert its managedFields.
		if out, err = p.render(ctx, program, p.observe(ctx)); err != nil {
			return err
		}
	}
	p.obj = out.Composite.Unstructured
	if err := p.composite().SetResourceRefs(refs); err != nil {
		return err
	}
	saveErr := p.save(ctx)
	if errors.Is(saveErr, errOutdated) {
		return saveErr
	}
	var publishErr error
	if p.composite().Legacy {
		publishErr = p.publish(ctx, out.Details)
	}
	ready := out.Ready()
	if publishErr != nil {
		ready = condition(xpv1.TypeReady, false, xpv1.ReasonCreating, "The connection Secret is not written")
	}
	warnings := strings.Join(slices.Concat(out.Warnings, written.warnings), "; ")
	p.set(ready, condition(xpv1.TypeSynced, true, xpv1.ReasonReconcileSuccess, warnings))

	faults := errors.Join(out.Faults...)
	if err := errors.Join(written.err, saveErr, publishErr); err != nil || faults == nil {
		return errors.Join(faults, err)
	}
	return stalled{faults}
}

func (p *pass) render(ctx context.Context, program *engine.Program, parts *parts) (*engine.Output, error) {
	var configs xpv1.EnvironmentConfigList
	if err := p.cache.List(ctx, &configs, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	secrets, err := p.store.Secrets(ctx)
	if err != nil {
		return nil, err
	}
	out, err := program.Render(engine.Input{
		Composite:          p.composite(),
		Definition:         p.kind.def,
		Observed:           parts.observed,
		EnvironmentConfigs: configs.Items,
		Scope:              parts.scope,
		Secret: func(name types.NamespacedName) (*corev1.Secret, error) {
			return typedSecret(secrets.Get(name.Namespace, name.Name))
		},
	})
	if err != nil {
		return nil, stalled{err}
	}
	return out, nil
}

func typedSecret(obj *unstructured.Unstructured) (*corev1.Secret, error) {
	if obj == nil {
		return nil, nil
	}
	secret := &corev1.Secret{}
	return secret, runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, secret)
}

// decompose deletes a composite's objects, in reverse order, and removes the finalizer once they
// are gone. It does not wait between them, since one may have a finalizer that waits for another.
func (p *pass) decompose(ctx context.Context) error {
	if !controllerutil.ContainsFinalizer(p.obj, xpv1.FinalizerComposite) {
		return nil
	}
	if controllerutil.ContainsFinalizer(p.obj, metav1.FinalizerOrphanDependents) {
		return p.finalize(ctx, xpv1.FinalizerComposite)
	}
	parts := p.observe(ctx)
	var left []string
	errs := []error{p.unpublish(ctx, types.NamespacedName{})}
	for i, obj := range slices.Backward(parts.observed) {
		if obj != nil {
			left = append(left, xrd.RefTo(obj).String())
			errs = append(errs, parts.delete(ctx, obj))
		} else if parts.unknown(i) {
			errs = append(errs, fmt.Errorf("looking for %s: %w", parts.refs[i], parts.kind(parts.refs[i].GVK()).err))
		}
	}
	err := errors.Join(errs...)
	if len(left) == 0 && err == nil {
		return p.finalize(ctx, xpv1.FinalizerComposite)
	}
	p.set(condition(xpv1.TypeReady, false, xpv1.ReasonDeleting, "Waiting for these to go: "+strings.Join(left, ", ")))
	return err
}
