package compose

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
	"paddock.dev/paddock/internal/compose/engine"
	"paddock.dev/paddock/internal/compose/fieldpath"
	"paddock.dev/paddock/internal/compose/xrd"
)

// publish writes the connection Secret that the composite or claim names, if it names one.
func (p *pass) publish(ctx context.Context, details map[string][]byte) error {
	name := xrd.SecretRef(p.stored)
	if err := p.unpublish(ctx, name); err != nil || name.Name == "" {
		return err
	}
	secrets, err := p.store.Secrets(ctx)
	if err != nil {
		return err
	}
	before := secrets.Get(name.Namespace, name.Name)
	secret := engine.NewSecret(name, details)
	secret.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(p.stored, p.stored.GroupVersionKind())})
	// The name of a nested composite's Secret may come from a claim, while its namespace is another tenant's.
	mayAdopt := !p.composite().Nested() || p.composite().Tenant() == "" || p.composite().Tenant() == name.Namespace
	applied, err := secrets.Apply(ctx, secret, func(existing *unstructured.Unstructured) bool {
		return metav1.IsControlledBy(existing, p.stored) || mayAdopt && controllerUID(existing) == "" && isPublished(existing)
	})
	if err != nil {
		return fmt.Errorf("publishing connection details: %w", err)
	}
	published := fieldpath.Path{"status", "connectionDetails", "lastPublishedTime"}
	if before != nil && before.GetResourceVersion() == applied.Object.GetResourceVersion() && published.Text(p.obj.Object) != "" {
		return nil
	}
	return published.Set(p.obj.Object, time.Now().UTC().Format(time.RFC3339))
}

// unpublish deletes the connection Secrets of the composite or claim, except keep.
func (p *pass) unpublish(ctx context.Context, keep types.NamespacedName) error {
	secrets, err := p.store.Secrets(ctx)
	if err != nil {
		return err
	}
	for _, secret := range secrets.ControlledBy(p.stored) {
		if isPublished(secret) && (secret.GetName() != keep.Name || secret.GetNamespace() != keep.Namespace) {
			err = errors.Join(err, secrets.Delete(ctx, secret))
		}
	}
	return err
}

// isPublished tells a connection Secret from any other, and from a composed one of the same type.
func isPublished(secret *unstructured.Unstructured) bool {
	return secret.Object["type"] == xpv1.SecretTypeConnection && secret.GetLabels()[xpv1.LabelComposite] == ""
}

// relay copies a composite's connection Secret to its claim's. It reports false if the
// composite's has yet to be written.
func (p *pass) relay(ctx context.Context, composite *unstructured.Unstructured) (done bool, err error) {
	from := xrd.SecretRef(composite)
	if from.Name == "" || xrd.SecretRef(p.stored).Name == "" {
		return true, p.unpublish(ctx, types.NamespacedName{})
	}
	secrets, err := p.store.Secrets(ctx)
	if err != nil {
		return false, err
	}
	source, err := typedSecret(secrets.Get(from.Namespace, from.Name))
	if source == nil || err != nil {
		return false, err
	}
	if !metav1.IsControlledBy(source, composite) {
		return false, fmt.Errorf("the Secret %s does not belong to %s", from, xrd.RefTo(composite))
	}
	err = p.publish(ctx, source.Data)
	return err == nil, err
}
