package kube

import (
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Events is an informer's handler that goes by UID, and so hides what a break in the watch does.
type Events[T client.Object] struct {
	// Added is told of each object once. late says that it is known to have existed for some time.
	Added   func(object T, late bool)
	Changed func(before, after T)
	// Gone gets the last state that was seen.
	Gone func(T)
}

// OnAdd implements cache.ResourceEventHandler.
func (e Events[T]) OnAdd(object any, existed bool) { e.Added(object.(T), existed) }

// OnUpdate implements cache.ResourceEventHandler.
func (e Events[T]) OnUpdate(before, after any) {
	if before.(T).GetUID() == after.(T).GetUID() {
		e.Changed(before.(T), after.(T))
		return
	}
	// The watch missed a deletion, so a namesake looks like an update.
	e.Gone(before.(T))
	e.Added(after.(T), true)
}

// OnDelete implements cache.ResourceEventHandler.
func (e Events[T]) OnDelete(object any) {
	if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = missed.Obj
	}
	e.Gone(object.(T))
}
