package apps

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"paddock.dev/paddock/internal/gateway/cluster"
	"paddock.dev/paddock/internal/kube"
)

// Kind says which of an app's workloads is meant.
type Kind string

// Either is the Deployment, or failing that the StatefulSet.
const (
	Either      Kind = ""
	Deployment  Kind = "Deployment"
	StatefulSet Kind = "StatefulSet"
)

// Workload is what a Deployment and a StatefulSet have in common. Its pointers lead into Object.
type Workload struct {
	Object   client.Object
	Kind     Kind
	Replicas *int32
	Ready    int32
	Template *corev1.PodTemplateSpec
}

func ofDeployment(d *appsv1.Deployment) Workload {
	return Workload{d, Deployment, d.Spec.Replicas, d.Status.ReadyReplicas, &d.Spec.Template}
}

func ofStatefulSet(s *appsv1.StatefulSet) Workload {
	return Workload{s, StatefulSet, s.Spec.Replicas, s.Status.ReadyReplicas, &s.Spec.Template}
}

// Paused reports whether the workload is marked as paused, and nothing has scaled it up since.
func (w Workload) Paused() bool { return w.marked() && *w.Replicas == 0 }

func (w Workload) marked() bool { return w.Object.GetAnnotations()[pauseAnnotation] != "" }

func (w Workload) reference() autoscalingv2.CrossVersionObjectReference {
	return autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: string(w.Kind), Name: w.Object.GetName()}
}

// targets reports whether an autoscaler's target is a workload of that kind and name.
func targets(target autoscalingv2.CrossVersionObjectReference, kind Kind, name string) bool {
	ours := Kind(target.Kind) == kind || kind == Either && (Kind(target.Kind) == Deployment || Kind(target.Kind) == StatefulSet)
	return ours && target.Name == name && strings.HasPrefix(target.APIVersion, "apps/")
}

// List returns the workloads of a namespace's apps, or with an empty namespace of all apps.
func List(ctx context.Context, c *cluster.Client, namespace string) ([]Workload, error) {
	var (
		deployments appsv1.DeploymentList
		sets        appsv1.StatefulSetList
		all         []Workload
	)
	for _, list := range []client.ObjectList{&deployments, &sets} {
		if err := c.List(ctx, list, client.InNamespace(namespace)); err != nil {
			return nil, err
		}
	}
	for i := range deployments.Items {
		all = append(all, ofDeployment(&deployments.Items[i]))
	}
	for i := range sets.Items {
		all = append(all, ofStatefulSet(&sets.Items[i]))
	}
	slices.SortStableFunc(all, func(a, b Workload) int {
		return cmp.Or(cmp.Compare(a.Object.GetNamespace(), b.Object.GetNamespace()), cmp.Compare(a.Object.GetName(), b.Object.GetName()))
	})
	return all, nil
}

func (a App) workload(ctx context.Context, kind Kind) (Workload, error) {
	var (
		w   Workloads
		err error
	)
	switch kind {
	case Deployment:
		err = read(ctx, a, &w.Deployment)()
	case StatefulSet:
		err = read(ctx, a, &w.StatefulSet)()
	default:
		w, err = a.Workloads(ctx)
	}
	switch {
	case err != nil:
		return Workload{}, err
	case w.Deployment != nil:
		return ofDeployment(w.Deployment), nil
	}
	return ofStatefulSet(w.StatefulSet), nil
}

// conflictBackoff outlasts a controller that is writing a workload's status as fast as it can.
var conflictBackoff = wait.Backoff{Steps: 14, Duration: 2 * time.Millisecond, Factor: 1.5, Jitter: 1}

// operate calls step with the workload as it is now, and again if something changed under it.
func (a App) operate(ctx context.Context, kind Kind, step func(Workload) error) (w Workload, err error) {
	err = kube.Retry(ctx, conflictBackoff, apierrors.IsConflict, func(ctx context.Context) error {
		if w, err = a.workload(ctx, kind); err != nil {
			return err
		}
		return step(w)
	})
	return w, err
}

// edit stores what change does to a workload, provided that nobody else has changed it.
func (a App) edit(ctx context.Context, w Workload, change func()) error {
	before := w.Object.DeepCopyObject().(client.Object)
	change()
	if equality.Semantic.DeepEqual(before, w.Object) {
		return nil
	}
	return a.client.Patch(ctx, w.Object, kube.LockedPatch(before))
}

// autoscalers returns those that scale the app's workload, whatever their names.
func (a App) autoscalers(ctx context.Context, kind Kind) ([]autoscalingv2.HorizontalPodAutoscaler, error) {
	var list autoscalingv2.HorizontalPodAutoscalerList
	err := a.client.List(ctx, &list, client.InNamespace(a.key.Namespace))
	return slices.DeleteFunc(list.Items, func(h autoscalingv2.HorizontalPodAutoscaler) bool {
		return !targets(h.Spec.ScaleTargetRef, kind, a.key.Name)
	}), err
}

// Restart replaces the workload's Pods by a rollout. It returns a remark if none will begin.
func (a App) Restart(ctx context.Context, kind Kind) (remark string, err error) {
	w, err := a.operate(ctx, kind, func(w Workload) error {
		// To the nanosecond, so that two restarts never count as one.
		stamp := time.Now().UTC().Format("20060102150405.000000000")
		return a.edit(ctx, w, func() { metav1.SetMetaDataLabel(&w.Template.ObjectMeta, "restartTime", stamp) })
	})
	if err != nil {
		return "", err
	}
	if set, ok := w.Object.(*appsv1.StatefulSet); ok && set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		return "the update strategy is OnDelete, so each Pod restarts only when it is deleted", nil
	}
	if deployment, ok := w.Object.(*appsv1.Deployment); ok && deployment.Spec.Paused {
		return "spec.paused is set, so the Pods restart only when the rollout is resumed", nil
	}
	return "", nil
}
