// Package install puts Paddock in a cluster: the operator, which keeps everything that an
// Installation stands for, and the calls that deploy and remove the operator itself.
package install

import (
	"fmt"
	"path"

	"sigs.k8s.io/controller-runtime/pkg/client"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/deploy"
)

const (
	operatorName = "paddock-operator"
	serverName   = deploy.ServerAccount
	nodeName     = "paddock-node"

	// managedLabel is operatorName on all that the operator keeps, and so may prune.
	managedLabel = "app.kubernetes.io/managed-by"
	// componentLabel is serverName or nodeName on their Pods.
	componentLabel = "app.kubernetes.io/name"
	// digestAnnotation identifies what was last applied to a child.
	digestAnnotation = "paddock.dev/digest"

	finalizer = "paddock.dev/uninstall"

	crdKind         = "CustomResourceDefinition"
	installationCRD = "installations.paddock.dev"
)

var installationKey = client.ObjectKey{Name: paddockv1.InstallationName}

// Release is a version of Paddock, and the image that holds it.
type Release struct{ Version, Image string }

func isManaged(obj client.Object) bool { return obj.GetLabels()[managedLabel] == operatorName }

func kindOf(obj client.Object) string { return obj.GetObjectKind().GroupVersionKind().Kind }

// describe names a child, which is unstructured or only metadata, and tells it from the others.
func describe(obj client.Object) string {
	return fmt.Sprintf("%s %q", kindOf(obj), path.Join(obj.GetNamespace(), obj.GetName()))
}
