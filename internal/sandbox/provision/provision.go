// Package provision makes templates and pools and gets Sandboxes from them, for every interface
// that offers it. Each function acts with the rights of its client, which must not read from a
// cache, and returns when its result is usable.
package provision

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// NotReadyError says why waiting will not make a claim or a pool Ready.
type NotReadyError struct {
	// Reason and Message are those of the object's condition.
	Reason, Message string
}

func (e *NotReadyError) Error() string { return e.Reason + ": " + e.Message }

func named(key client.ObjectKey) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}
}
