package live

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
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

// ErrNotOurs means that the name is taken by an object with another owner.
var ErrNotOurs = errors.New("exists and belongs to something else")

// digestPath holds a digest of what was last applied, which shows when a field is no longer wanted.
var digestPath = fieldpath.Path{"metadata", "annotations", "paddock.dev/applied"}

// Applied is the outcome of Apply.
type Applied struct {
	Object *unstructured.Unstructured
	// Dropped are the paths of fields that the kind's schema does not have.
	Dropped []string
}

// Apply does a server-side apply, unless the object is already as desired. It changes an
// existing object only if ours returns true for it.
func (k *Kind) Apply(ctx context.Context, desired *unstructured.Unstructured, ours func(*unstructured.Unstructured) bool) (Applied, error) {
	desired, err := prepare(desired)
	if err != nil {
		return Applied{}, err
	}
	existing := k.Get(desired.GetNamespace(), desired.GetName())
	if existing == nil {
		// A stale version conflicts with any object that exists, and is ignored if there is none.
		// So this creates and never takes over, and unlike with Create the fields belong to the apply's manager.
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

// dropNulls removes null fields, which a schema would reject in an apply.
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
	send := func() (*unstructured.Unstructured, error) {
		return k.client.Namespace(obj.GetNamespace()).Apply(ctx, obj.GetName(), obj, metav1.ApplyOptions{FieldManager: applyManager, Force: true})
	}
	// The API server reports a field that is not in the schema as an internal error.
	if applied.Object, err = send(); apierrors.IsInternalError(err) {
		if applied.Dropped = k.dropUnknown(ctx, obj); len(applied.Dropped) > 0 {
			applied.Object, err = send()
		}
	}
	if err != nil {
		return Applied{}, fmt.Errorf("applying %s: %w", xrd.RefTo(obj), err)
	}
	k.remember(applied.Object)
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

// covers reports whether have holds all of want, apart from a set of fields in the form of
// managedFields. A false negative, as for a quantity that the server normalized, costs one no-op apply.
func covers(have, want any, except map[string]any) bool {
	switch want := want.(type) {
	case map[string]any:
		have, _ := have.(map[string]any)
		for key, value := range want {
			nested, excepted := except["f:"+key].(map[string]any)
			if (!excepted || len(nested) > 0) && !covers(have[key], value, nested) {
				return false
			}
		}
		return true
	case []any:
		have, _ := have.([]any)
		return slices.EqualFunc(have, want, func(a, b any) bool { return covers(a, b, nil) })
	}
	// Built-in kinds leave out most zero values.
	return have == want || have == nil && reflect.ValueOf(want).IsZero()
}

// updatedFields returns the fields that Update has written. If Apply restored them, a claim
// and a patch to its composite's spec would undo each other forever.
func updatedFields(obj *unstructured.Unstructured) map[string]any {
	value, _, _ := fieldpath.Path{"metadata", "managedFields"}.Get(obj.Object)
	entries, _ := value.([]any)
	i := slices.IndexFunc(entries, isUpdate)
	if i < 0 {
		return nil
	}
	fields, _ := entries[i].(map[string]any)["fieldsV1"].(map[string]any)
	return fields
}

func isUpdate(entry any) bool {
	fields, _ := entry.(map[string]any)
	return fields["manager"] == updateManager && fields["subresource"] == nil
}
