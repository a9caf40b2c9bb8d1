package install

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/deploy"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/kube/kubemanager"
)

// maxBackoff bounds how long an Error outlasts its cause.
const maxBackoff = 15 * time.Second

// Operate keeps the cluster's Installation at a release until ctx ends.
func Operate(ctx context.Context, cfg *rest.Config, release Release) error {
	live, liveErr := kube.NewClient(cfg)
	kinds, kindsErr := childKinds()
	if err := errors.Join(liveErr, kindsErr); err != nil {
		return err
	}
	mgr, err := kubemanager.New(cfg, kubemanager.Elect(operatorName, deploy.Namespace, manager.Options{
		Controller: config.Controller{SkipNameValidation: new(true)}, // Only metrics need unique names.
		Cache:      watched(kinds),
	}))
	if err != nil {
		return err
	}

	toInstallation := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: installationKey}}
	})
	following := func(name string) *builder.Builder {
		return builder.ControllerManagedBy(mgr).Named(name).For(&paddockv1.Installation{}).Watches(&corev1.Pod{}, toInstallation).
			WithOptions(controller.Options{RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, maxBackoff)})
	}
	installation := following("installation")
	for kind := range kinds {
		installation.WatchesMetadata(metadataOf(kind), toInstallation)
	}
	err = errors.Join(
		installation.Complete(&reconciler{
			release: release, kinds: slices.Collect(maps.Keys(kinds)), cache: mgr.GetCache(), live: live, written: map[string]string{},
		}),
		following("hosts").Watches(&corev1.Node{}, toInstallation).Complete(reconcile.AsReconciler(mgr.GetClient(), hosts{mgr.GetClient()})),
		builder.ControllerManagedBy(mgr).For(&certificatesv1.CertificateSigningRequest{}).Complete(reconcile.AsReconciler(mgr.GetClient(), approver{live})),
	)
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}

// watched keeps the cache to the children, and to what the operator may read.
func watched(kinds map[schema.GroupVersionKind]bool) cache.Options {
	all, own := cache.ByObject{Label: labels.Everything()}, cache.ByObject{Namespaces: map[string]cache.Config{deploy.Namespace: {}}}
	byObject := map[client.Object]cache.ByObject{
		&paddockv1.Installation{}: all, &corev1.Node{}: all, &certificatesv1.CertificateSigningRequest{}: all, &corev1.Pod{}: own,
	}
	for kind, outside := range kinds {
		if !outside {
			byObject[metadataOf(kind)] = own
		}
	}
	return cache.Options{DefaultLabelSelector: labels.SelectorFromSet(labels.Set{managedLabel: operatorName}), ByObject: byObject}
}
