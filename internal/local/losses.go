package local

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

// watchLosses calls onLoss for each loss of state that is noticed after since, until ctx ends.
// That includes losses from a reboot, which the node notices as it starts.
func (m *machine) watchLosses(ctx context.Context, since time.Time, onLoss func(*agentsv1.Sandbox)) {
	options := func(raw metav1.ListOptions) *client.ListOptions {
		raw.LabelSelector = "!" + agentsv1.SandboxWarmPoolLabel // A pool's members hold no one's work.
		return &client.ListOptions{Raw: &raw, Limit: raw.Limit, Continue: raw.Continue}
	}
	report := func(reported string, obj any) {
		sb := obj.(*agentsv1.Sandbox)
		if loss := sb.Loss(); loss != nil && loss.String() != reported && !loss.At.Before(since.Truncate(time.Second)) && !m.isBeingDeleted(ctx, sb.Namespace) {
			onLoss(sb)
		}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: &agentsv1.Sandbox{},
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, raw metav1.ListOptions) (runtime.Object, error) {
				list := &agentsv1.SandboxList{}
				return list, m.client.List(ctx, list, options(raw))
			},
			WatchFuncWithContext: func(ctx context.Context, raw metav1.ListOptions) (watch.Interface, error) {
				return m.client.Watch(ctx, &agentsv1.SandboxList{}, options(raw))
			},
		},
		Transform: func(obj any) (any, error) {
			if sb, ok := obj.(*agentsv1.Sandbox); ok { // The rest would only take memory.
				sb.Spec, sb.Annotations, sb.ManagedFields = agentsv1.SandboxSpec{}, nil, nil
			}
			return obj, nil
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(obj any) { report("", obj) },
			UpdateFunc: func(old, obj any) { report(old.(*agentsv1.Sandbox).Loss().String(), obj) },
		},
	})
	// The supervisor already reports an API server that is down.
	informer.RunWithContext(klog.NewContext(ctx, logr.Discard()))
}

// isBeingDeleted reports whether a namespace is terminating. Its Pods are then deleted before their
// Sandboxes, which is not a loss to report.
func (m *machine) isBeingDeleted(ctx context.Context, name string) bool {
	var namespace corev1.Namespace
	err := m.client.Get(ctx, client.ObjectKey{Name: name}, &namespace)
	return apierrors.IsNotFound(err) || namespace.DeletionTimestamp != nil
}
