// Package apps operates apps. An app is a Deployment or a StatefulSet, and the objects that share
// its name or carry its label.
package apps

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"paddock.dev/paddock/internal/gateway/cluster"
	"paddock.dev/paddock/internal/gateway/objects"
)

// ManagerLabel marks an object as part of the app that its value names.
const ManagerLabel = "cloud.sealos.io/app-deploy-manager"

// App names an app in a cluster.
type App struct {
	client *cluster.Client
	key    client.ObjectKey
}

// Key checks the name and the namespace of an app. An empty namespace means "default".
func Key(namespace, name string) (client.ObjectKey, error) {
	switch problems := validation.IsDNS1123Subdomain(name); {
	case name == "":
		return client.ObjectKey{}, apierrors.NewBadRequest("a name is required")
	case len(problems) > 0:
		return client.ObjectKey{}, apierrors.NewBadRequest(fmt.Sprintf("%.70q cannot be a name: %s", name, problems[0]))
	}
	return client.ObjectKey{Namespace: cmp.Or(namespace, "default"), Name: name}, objects.CheckNamespace(namespace)
}

// Open returns the app that a key from Key names. It makes no request.
func Open(c *cluster.Client, key client.ObjectKey) App { return App{c, key} }

// Workloads are what runs under an app's name. Those that do not exist are nil.
type Workloads struct {
	Deployment  *appsv1.Deployment
	StatefulSet *appsv1.StatefulSet
	Job         *batchv1.Job
}

// Workloads returns the app's Deployment and StatefulSet, of which at least one exists.
func (a App) Workloads(ctx context.Context) (w Workloads, err error) {
	_, err = a.require(read(ctx, a, &w.Deployment), read(ctx, a, &w.StatefulSet))
	return w, err
}

// withJob is Workloads for an app that may be only a Job.
func (a App) withJob(ctx context.Context) (w Workloads, refused []error, err error) {
	refused, err = a.require(read(ctx, a, &w.Deployment), read(ctx, a, &w.StatefulSet), read(ctx, a, &w.Job))
	return w, refused, err
}

// NotFound is the error for an app that does not exist.
func NotFound(name string) error {
	return apierrors.NewNotFound(schema.GroupResource{Resource: "app"}, name)
}

// read returns a function that reads the object with the app's name, and sets into if it exists.
func read[T any, P interface {
	*T
	client.Object
}](ctx context.Context, a App, into *P) func() error {
	return func() error {
		obj := P(new(T))
		err := a.client.Get(ctx, a.key, obj)
		if err == nil {
			*into = obj
		}
		return err
	}
}

// gather runs reads in parallel. It ignores NotFound errors, and returns Forbidden ones in refused.
func gather(reads ...func() error) (found bool, refused []error, err error) {
	results := make([]error, len(reads))
	var group sync.WaitGroup
	for i, read := range reads {
		group.Go(func() { results[i] = read() })
	}
	group.Wait()
	for _, err := range results {
		if apierrors.IsForbidden(err) {
			refused = append(refused, err)
		} else if client.IgnoreNotFound(err) != nil {
			return false, nil, err
		}
	}
	return slices.Contains(results, nil), refused, nil
}

// require is gather for reads of which one must find something.
func (a App) require(reads ...func() error) (refused []error, err error) {
	found, refused, err := gather(reads...)
	switch {
	case found || err != nil:
		return refused, err
	case len(refused) > 0:
		return nil, refused[0]
	}
	return nil, NotFound(a.key.Name)
}
