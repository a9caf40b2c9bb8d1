package sandbox

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	"paddock.dev/paddock/internal/kube"
)

var sandboxKind = agentsv1.GroupVersion.WithKind("Sandbox")

// foreignRecheck bounds how long a Sandbox overlooks that another's object has left its way.
const foreignRecheck = 30 * time.Second

// ownership is how an object with a child's name stands to a Sandbox.
type ownership int

const (
	owned ownership = iota
	adoptable
	// leftover objects belong to a deleted Sandbox of the same name, and are about to go.
	leftover
	foreign
)

func ownershipOf(obj client.Object, sb *agentsv1.Sandbox) ownership {
	if owner := metav1.GetControllerOfNoCopy(obj); owner != nil {
		switch {
		case owner.UID == sb.UID:
			return owned
		case isSandbox(owner) && owner.Name == sb.Name:
			return leftover
		}
		return foreign
	}
	l := obj.GetLabels()
	if l[agentsv1.SandboxAdoptableLabel] == "true" || l[agentsv1.SandboxNameHashLabel] == kube.NameHash(sb.Name) {
		return adoptable
	}
	return foreign
}

func isSandbox(owner *metav1.OwnerReference) bool {
	return owner != nil && owner.Kind == sandboxKind.Kind && owner.APIVersion == agentsv1.GroupVersion.String()
}

func selector(sb *agentsv1.Sandbox) labels.Set {
	return labels.Set{agentsv1.SandboxNameHashLabel: kube.NameHash(sb.Name)}
}

// own marks obj, which must be new, owned or adoptable, as a child of sb.
func own(obj client.Object, sb *agentsv1.Sandbox) {
	obj.SetNamespace(sb.Namespace)
	obj.SetLabels(labels.Merge(obj.GetLabels(), selector(sb)))
	if metav1.GetControllerOfNoCopy(obj) == nil {
		obj.SetOwnerReferences(append(obj.GetOwnerReferences(), *metav1.NewControllerRef(sb, sandboxKind)))
	}
}

// sync plans an update if to differs from from.
func (p *plan) sync(from, to client.Object) {
	if !equality.Semantic.DeepEqual(from, to) {
		p.update = append(p.update, change{from, to})
	}
}

// blockOn records that obj has the name that a child of sb needs.
func (p *plan) blockOn(kind string, obj client.Object, sb *agentsv1.Sandbox) {
	if ownershipOf(obj, sb) == leftover || terminating(obj) {
		p.block(&cause{reason: agentsv1.SandboxReasonDependenciesNotReady, message: fmt.Sprintf("Waiting for the earlier %s %q to be deleted", kind, obj.GetName())})
	} else {
		p.block(&cause{
			reason:  agentsv1.SandboxReasonReconcilerError,
			message: fmt.Sprintf("%s %q already exists, and this Sandbox may not adopt it", kind, obj.GetName()),
			stall:   agentsv1.SandboxReasonNameTaken,
		})
	}
	p.wakeIn(foreignRecheck)
}

func terminating(obj client.Object) bool {
	return obj.GetDeletionTimestamp() != nil
}
