// Package compose runs environments: it serves the kinds that CompositeResourceDefinitions
// define, binds claims to composites, and keeps each composite's objects as package engine says.
//
// It acts under three identities. The server's own reads definitions and Compositions. The definer
// writes CRDs and roles for them. The composer, which has only what ClusterRoles aggregate to it,
// does everything that a claim can cause.
package compose

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
	"paddock.dev/paddock/deploy"
	"paddock.dev/paddock/internal/kube"
)

// Setup adds the controllers to a manager, unless the cluster has Crossplane to do their work.
func Setup(ctx context.Context, mgr manager.Manager) error {
	switch found, err := deploy.HasCrossplane(ctx, mgr.GetAPIReader()); {
	case err != nil:
		return err
	case found:
		mgr.GetLogger().Info("Compositions are off: this cluster has Crossplane")
		return nil
	}
	if _, err := mgr.GetRESTMapper().RESTMapping(xpv1.CompositionGroupVersionKind.GroupKind()); meta.IsNoMatchError(err) {
		mgr.GetLogger().Info("Compositions are off: their CRDs are not installed")
		return nil
	}
	_, err := addControllers(mgr)
	return err
}

func addControllers(mgr manager.Manager) (*instances, error) {
	definer, err := kube.NewClient(impersonate(mgr, "paddock-definer"))
	if err != nil {
		return nil, err
	}
	instances, err := setupInstances(mgr, impersonate(mgr, "paddock-composer"))
	if err != nil {
		return nil, err
	}
	return instances, errors.Join(setupDefinitions(mgr, definer, instances), setupRevisions(mgr))
}

func impersonate(mgr manager.Manager, account string) *rest.Config {
	cfg := rest.CopyConfig(mgr.GetConfig())
	cfg.Impersonate = rest.ImpersonationConfig{UserName: "system:serviceaccount:" + deploy.Namespace + ":" + account}
	return cfg
}

// backoff has a low cap, since what fixes a failure, such as an RBAC change, is often not watched.
func backoff[T comparable]() workqueue.TypedRateLimiter[T] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[T](20*time.Millisecond, 15*time.Second)
}

func controllerUID(obj metav1.Object) string {
	if owner := metav1.GetControllerOfNoCopy(obj); owner != nil {
		return string(owner.UID)
	}
	return ""
}
