// Package kube holds what every part of Paddock needs to talk to Kubernetes.
package kube

import (
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
	extensionsv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	repairmanv1 "paddock.dev/paddock/api/repairman/v1"
)

// Scheme knows the built-in kinds and all of Paddock's.
var Scheme = newScheme()

func newScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(
		clientgoscheme.AddToScheme,
		agentsv1.AddToScheme,
		extensionsv1.AddToScheme,
		xpv1.AddToScheme,
		paddockv1.AddToScheme,
		repairmanv1.AddToScheme,
	)
	utilruntime.Must(builder.AddToScheme(scheme))
	return scheme
}
