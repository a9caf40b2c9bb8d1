package kube

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Find returns the object of that name, or nil if there is none.
func Find[T any, P interface {
	*T
	client.Object
}](ctx context.Context, r client.Reader, namespace, name string, opts ...client.GetOption) (P, error) {
	obj := P(new(T))
	if err := r.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, obj, opts...); err != nil {
		if client.IgnoreNotFound(err) == nil {
			return nil, nil
		}
		return nil, fmt.Errorf("reading %s %q: %w", reflect.TypeFor[T]().Name(), name, err)
	}
	return obj, nil
}

// FindFirst is Find in one reader after another. Asking the API server after the cache keeps an object
// that was made a moment ago from being reported missing. The result may share memory with the cache.
func FindFirst[T any, P interface {
	*T
	client.Object
}](ctx context.Context, namespace, name string, readers ...client.Reader) (P, error) {
	for _, r := range readers {
		if obj, err := Find[T, P](ctx, r, namespace, name, client.UnsafeDisableDeepCopy); obj != nil || err != nil {
			return obj, err
		}
	}
	return nil, nil
}

// LockedPatch is a merge patch that fails with a conflict if the object has changed since from was read.
func LockedPatch(from client.Object) client.Patch {
	return client.MergeFromWithOptions(from, client.MergeFromWithOptimisticLock{})
}

// DeleteUnchanged deletes obj, or fails with a conflict if it has changed since it was read.
func DeleteUnchanged(ctx context.Context, w client.Writer, obj client.Object) error {
	err := w.Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID()), ResourceVersion: new(obj.GetResourceVersion())})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting %s: %w", Describe(obj), err)
	}
	return nil
}

// Describe returns a typed object's kind and quoted name, for a message.
func Describe(obj client.Object) string {
	return fmt.Sprintf("%s %q", reflect.TypeOf(obj).Elem().Name(), obj.GetName())
}

// IgnoreOutdated returns nil if a write failed because its object had changed or gone. It is for a
// controller that watches the object, and so will look again.
func IgnoreOutdated(err error) error {
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

// Detach returns a context for a write that has to be made even if its caller gives up.
func Detach(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
}

// CreateOrUndo creates obj and returns what await does. If await fails, it calls undo, which is to
// delete obj. Neither write ends with ctx: one that was cut short could leave an object that nobody
// knows of.
func CreateOrUndo[T client.Object](ctx context.Context, c client.Writer, obj T, await func() (T, error), undo func(context.Context, T) error) (T, error) {
	detached := func(write func(context.Context) error) error {
		ctx, cancel := Detach(ctx)
		defer cancel()
		return write(ctx)
	}
	var none T
	if err := detached(func(ctx context.Context) error { return c.Create(ctx, obj) }); err != nil {
		return none, err
	}
	ready, err := await()
	if err == nil {
		return ready, nil
	}
	if undoErr := detached(func(ctx context.Context) error { return undo(ctx, obj) }); client.IgnoreNotFound(undoErr) != nil {
		err = errors.Join(err, fmt.Errorf("deleting %s again: %w", Describe(obj), undoErr))
	}
	return none, err
}

// NodeReady reports whether a Node's condition Ready is True.
func NodeReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// PodCondition returns the zero value for a condition that is absent.
func PodCondition(pod *corev1.Pod, t corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == t {
			return c
		}
	}
	return corev1.PodCondition{}
}

// PodEnded reports whether a Pod has succeeded or failed.
func PodEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// NameHash returns a label value that stands for a name of any length: FNV-1a 32, as 8 hex digits.
func NameHash(name string) string {
	h := fnv.New32a()
	h.Write([]byte(name))
	return fmt.Sprintf("%08x", h.Sum32())
}

// DeriveName returns base and suffix as one DNS label, with base cut short if need be.
func DeriveName(base, suffix string) string {
	return Hostname(base[:min(len(base), maxLabel-1-len(suffix))]) + "-" + suffix
}

// Hostname returns the DNS label that is nearest to an object's name.
func Hostname(name string) string {
	return strings.TrimRight(strings.ReplaceAll(name[:min(len(name), maxLabel)], ".", "-"), "-")
}

const maxLabel = 63
