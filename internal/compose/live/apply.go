package live

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"paddock.dev/paddock/internal/compose/fieldpath"
	"paddock.dev/paddock/internal/compose/xrd"
)

const (
	applyManager  = "paddock-compose"
	updateManager = "paddock-reconcile"
)

// ErrNotOurs is the error for a name that someone else's object has.
var ErrNotOurs = errors.New("exists and belongs to something else")

// digestPath holds a digest of what was last applied, which shows when a field is no longer wanted.
var digestPath = fieldpath.Path{"metadata", "annotations", "paddock.dev/applied"}

// Applied is the outcome of Apply.
type Applied struct {
	Object *unstructured.Unstructured
	// Dropped are the paths of fields that the kind's schema does not have.
	Dropped []string
}

// Apply makes an object what is desired by server-side apply, unless it already is. It touches
// an existing object only if ours accepts it.
func (k *Kind) Apply(ctx context.Context, desired *unstructured.Unstructured, ours func(*unstructured.Unstructured) bool) (Applied, error) {
	desired, err := prepare(desired)
	if err != nil {
		return Applied{}, err
	}
	existing := k.Get(desired.GetNamespace(), desired.GetName())
	if existing == nil {
		// A stale version conflicts with any object that exists, and is ignored if there is none.
		// So this creates and never takes over, yet unlike Create it leaves the fields to apply.
		desired.SetResourceVersion("1")
		applied, err := k.apply(ctx, desired)
		if !apierrors.IsConflict(err) {
			return applied, err
		}
		desired.SetResourceVersion("")
		if existing, _ = k.Fetch(ctx, desired.GetNamespace(), desired.GetName()); existing == nil {
			return applied, err
		}
	}
	switch {
	case !ours(existing):
		return Applied{}, fmt.Errorf("%s %w", xrd.RefTo(existing), ErrNotOurs)
	case existing.GetDeletionTimestamp() != nil, covers(existing.Object, desired.Object, updatedFields(existing)):
		return Applied{Object: existing}, nil
	}
	desired.SetUID(existing.GetUID())
	return k.apply(ctx, desired)
}

// prepare returns a copy of an object in the form in which it is stored, with its digest.
func prepare(obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	obj = obj.DeepCopy()
	delete(obj.Object, "status")
	dropNulls(obj.Object)
	// Apply would never remove a key that went in through stringData.
	if texts, ok := obj.Object["stringData"].(map[string]any); ok && obj.GroupVersionKind() == secretKind {
		for key, text := range texts {
			if err := (fieldpath.Path{"data", key}).Set(obj.Object, base64.StdEncoding.EncodeToString(fmt.Append(nil, text))); err != nil {
				return nil, err
			}
		}
		delete(obj.Object, "stringData")
	}
	digestPath.Delete(obj.Object)
	text, err := json.Marshal(obj.Object)
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256(text)
	return obj, digestPath.Set(obj.Object, fmt.Sprintf("%x", digest[:8]))
}

// dropNulls makes null mean no opinion, as it does in a merge patch. Apply would have a schema refuse it.
func dropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			if child == nil {
				delete(value, key)
			}
			dropNulls(child)
		}
	case []any:
		for _, item := range value {
			dropNulls(item)
		}
	}
}

func (k *Kind) apply(ctx context.Context, obj *unstructured.Unstructured) (applied Applied, err error) {
	send := func() {
		applied.Object, err = k.client.Namespace(obj.GetNamespace()).Apply(ctx, obj.GetName(), obj,
			metav1.ApplyOptions{FieldManager: applyManager, Force: true})
	}
	if send(); err != nil && strings.Contains(err.Error(), "field not declared in schema") {
		applied.Dropped = k.dropUnknown(ctx, obj)
		send()
	}
	if err != nil {
		return Applied{}, fmt.Errorf("applying %s: %w", xrd.RefTo(obj), err)
	}
	k.awaitEcho(applied.Object)
	return applied, nil
}

// dropUnknown removes the fields that apply refuses. A dry run of Create lists them as warnings.
func (k *Kind) dropUnknown(ctx context.Context, obj *unstructured.Unstructured) (dropped []string) {
	var warnings []string
	// Warnings come from decoding, so they arrive even with the error that the object exists.
	_, _ = k.client.Namespace(obj.GetNamespace()).Create(context.WithValue(ctx, warningCollector{}, &warnings), obj,
		metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationWarn})
	for _, warning := range warnings {
		text, _ := strconv.Unquote(strings.TrimPrefix(warning, "unknown field "))
		if path, err := fieldpath.Parse(text); err == nil {
			path.Delete(obj.Object)
			dropped = append(dropped, text)
		}
	}
	slices.Sort(dropped)
	return dropped
}

// warningCollector adds a response's warnings to the list in its request's context, if there is one.
type warningCollector struct{}

func (key warningCollector) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	if warnings, ok := ctx.Value(key).(*[]string); ok {
		*warnings = append(*warnings, text)
	}
}
