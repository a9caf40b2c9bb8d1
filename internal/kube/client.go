// Package kube holds what every part of Paddock needs to talk to Kubernetes. The public client
// imports it, so what needs controller-runtime's manager is in package kubemanager.
package kube

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/discovery"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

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

// NewClient returns a client without a cache. Like a manager's, it speaks protobuf for built-in kinds.
func NewClient(cfg *rest.Config) (client.WithWatch, error) {
	return client.NewWithWatch(Unthrottled(cfg), client.Options{Scheme: Scheme})
}

// Unthrottled returns a copy of cfg that leaves flow control to the API server's priority and fairness.
func Unthrottled(cfg *rest.Config) *rest.Config {
	cfg = rest.CopyConfig(cfg)
	cfg.QPS = -1
	return cfg
}

// startupTimeout is how long a daemon waits for the API server before it exits, for its supervisor to restart it.
const startupTimeout = time.Minute

// AwaitAPIServer returns once the API server answers discovery, without which no manager can be made.
// One that has only just started forbids everything, so only wrong credentials end the wait early.
func AwaitAPIServer(ctx context.Context, cfg *rest.Config) error {
	client, err := discovery.NewDiscoveryClientForConfig(Unthrottled(cfg))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startupTimeout)
	defer cancel()
	retriable := func(err error) bool { return !apierrors.IsUnauthorized(err) }
	err = retryOutage(ctx, 150*time.Millisecond, retriable, func(ctx context.Context) error {
		return client.RESTClient().Get().AbsPath("/api").Do(ctx).Error()
	})
	if err != nil {
		return fmt.Errorf("waiting for the API server: %w", err)
	}
	return nil
}
