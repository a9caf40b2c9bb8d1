// Package build runs TemplateBuilds. A build runs its steps in a sandbox, snapshots it, and points
// its tags at the snapshot.
package build

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
	extv1 "paddock.dev/paddock/api/extensions/v1beta1"
	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	paddock "paddock.dev/paddock/client"
	agentclient "paddock.dev/paddock/internal/agent/client"
	"paddock.dev/paddock/internal/controller/snapshot"
	"paddock.dev/paddock/internal/kube"
)

var errServerStopped = errors.New("the server stopped during the build: build again")

// AgentFunc returns a client of a sandbox's agent.
type AgentFunc func(*agentsv1.Sandbox) *agentclient.Client

// clients are shared by the reconciler and its jobs.
type clients struct {
	// client reads from the cache, but never from before its own writes. live has no cache. It is
	// also for writing Secrets, for which client would start a watch.
	client    client.Client
	live      client.WithWatch
	sandboxes *paddock.Client
	agentOf   AgentFunc
}

type reconciler struct {
	clients
	// running is the context of every job, and finished has the build of each one that ends.
	running  context.Context
	finished chan event.GenericEvent
	group    sync.WaitGroup
	// jobs needs no lock, since the controller has one worker.
	jobs map[client.ObjectKey]*job
}

// Setup adds the TemplateBuild controller to mgr, which must come from kubemanager.New. live must
// have no cache.
func Setup(mgr manager.Manager, live client.WithWatch, sandboxes *paddock.Client, agentOf AgentFunc) error {
	running, stop := context.WithCancelCause(context.Background())
	r := &reconciler{
		client: mgr.GetClient(), live: live, sandboxes: sandboxes, agentOf: agentOf,
		running: running, finished: make(chan event.GenericEvent), jobs: map[client.ObjectKey]*job{},
	}
	// Saving the log must not lead to saving it again at once.
	notProgress := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return e.ObjectNew.(*paddockv1.TemplateBuild).Status.Phase != paddockv1.BuildRunning
	}}
	return errors.Join(
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			<-ctx.Done()
			stop(errServerStopped)
			r.group.Wait()
			return nil
		})),
		builder.ControllerManagedBy(mgr).For(&paddockv1.TemplateBuild{}, builder.WithPredicates(notProgress)).
			Watches(&agentsv1.Sandbox{}, handler.EnqueueRequestsFromMapFunc(buildsOf)).
			Watches(&extv1.SandboxTemplate{}, handler.EnqueueRequestsFromMapFunc(buildsOf)).
			WatchesRawSource(source.Channel(r.finished, &handler.EnqueueRequestForObject{})).
			Complete(r),
	)
}

// buildsOf returns the builds that a Sandbox or a SandboxTemplate belongs to or starts from.
func buildsOf(_ context.Context, obj client.Object) (requests []reconcile.Request) {
	for _, name := range append(snapshot.UsedBy(obj), obj.GetName()) {
		if build, ok := strings.CutPrefix(name, paddockv1.BuildPrefix); ok {
			requests = append(requests, reconcile.Request{Namespace: obj.GetNamespace(), Name: build})
		}
	}
	return requests
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	b, err := kube.Find[paddockv1.TemplateBuild](ctx, r.client, req.Namespace, req.Name, client.UnsafeDisableDeepCopy)
	if err != nil {
		return reconcile.Result{}, err
	}
	var current *progress
	if j := r.jobs[req.NamespacedName]; j != nil && (b == nil || b.UID != j.build.UID || b.Finished()) {
		j.stop(nil)
		delete(r.jobs, req.NamespacedName)
	} else if j != nil {
		current = j.progress()
	}
	if b == nil {
		return reconcile.Result{}, nil
	}
	inUse := false
	if b.Finished() && !meta.IsStatusConditionTrue(b.Status.Conditions, paddockv1.BuildConditionReleased) {
		// The caches of two kinds may be out of step, so only the API server can say that it is unused.
		if inUse, err = snapshotInUse(ctx, r.client, b); err == nil && !inUse {
			inUse, err = snapshotInUse(ctx, r.live, b)
		}
		if err != nil {
			return reconcile.Result{}, err
		}
	}
	p := decide(b, current, inUse, time.Now())
	if err := r.apply(ctx, b, p); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: p.wake}, nil
}

func (r *reconciler) apply(ctx context.Context, b *paddockv1.TemplateBuild, p plan) error {
	if p.start {
		r.start(b.DeepCopy())
	}
	if p.cleanUp {
		if err := r.deleteSandboxes(ctx, b); err != nil {
			return err
		}
	}
	if p.release {
		err := r.delete(ctx, &paddockv1.SandboxSnapshot{ObjectMeta: PartMeta(b)})
		if b.Status.Phase == paddockv1.BuildFailed { // Otherwise the templates that were built on this one may need it.
			err = errors.Join(err, r.delete(ctx, &corev1.Secret{ObjectMeta: PartMeta(b)}))
		}
		if err != nil {
			return err
		}
	}
	if p.delete {
		return kube.IgnoreOutdated(kube.DeleteUnchanged(ctx, r.client, b))
	}
	if equality.Semantic.DeepEqual(b.Status, p.status) {
		return nil
	}
	updated := b.DeepCopy()
	updated.Status = *p.status.DeepCopy()
	return client.IgnoreNotFound(r.client.Status().Patch(ctx, updated, kube.LockedPatch(b)))
}

func (r *reconciler) start(b *paddockv1.TemplateBuild) {
	ctx, stop := context.WithCancelCause(r.running)
	j := &job{clients: r.clients, build: b, stop: stop, log: newLog(b)}
	r.jobs[client.ObjectKeyFromObject(b)] = j
	r.group.Go(func() {
		j.run(ctx)
		select {
		case r.finished <- event.GenericEvent{Object: b}:
		case <-r.running.Done():
		}
	})
}

// deleteSandboxes deletes the one that ran the steps, and the template's uploads unless another build needs them.
func (r *reconciler) deleteSandboxes(ctx context.Context, b *paddockv1.TemplateBuild) error {
	builder, err := kube.Find[agentsv1.Sandbox](ctx, r.client, b.Namespace, PartMeta(b).Name)
	if builder != nil && builder.DeletionTimestamp == nil {
		err = r.delete(ctx, builder)
	}
	if err != nil {
		return err
	}
	uploads, err := kube.Find[agentsv1.Sandbox](ctx, r.client, b.Namespace, UploadsName(b.Spec.Template))
	if uploads == nil || uploads.DeletionTimestamp != nil {
		return err
	}
	if others, err := Unfinished(ctx, r.live, b.Namespace, b.Spec.Template); err != nil || len(others) > 0 {
		return err
	}
	return r.delete(ctx, uploads)
}

func (r *reconciler) delete(ctx context.Context, obj client.Object) error {
	if err := r.live.Delete(ctx, obj); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting %s: %w", kube.Describe(obj), err)
	}
	return nil
}

func snapshotInUse(ctx context.Context, reader client.Reader, b *paddockv1.TemplateBuild) (bool, error) {
	for _, list := range []client.ObjectList{&extv1.SandboxTemplateList{}, &agentsv1.SandboxList{}} {
		if err := reader.List(ctx, list, client.InNamespace(b.Namespace), client.UnsafeDisableDeepCopy); err != nil {
			return false, fmt.Errorf("finding the snapshots in use: %w", err)
		}
		users, err := meta.ExtractList(list)
		if err != nil || slices.ContainsFunc(users, func(user runtime.Object) bool {
			return slices.Contains(snapshot.UsedBy(user.(client.Object)), paddockv1.BuildPrefix+b.Name)
		}) {
			return true, err
		}
	}
	return false, nil
}
