package apps

import (
	"cmp"
	"context"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Detail is an app's parts. Those that it lacks are nil.
type Detail struct {
	Workloads
	Service    *corev1.Service
	ConfigMap  *corev1.ConfigMap
	Secret     *corev1.Secret
	Ingresses  *networkingv1.IngressList
	Autoscaler *autoscalingv1.HorizontalPodAutoscaler
	// Refused says which parts are nil because the caller may not read them.
	Refused []error
}

// Detail reads the app's parts.
func (a App) Detail(ctx context.Context) (d Detail, err error) {
	if d.Workloads, d.Refused, err = a.withJob(ctx); err != nil {
		return d, err
	}
	var (
		ingresses   networkingv1.IngressList
		autoscalers autoscalingv1.HorizontalPodAutoscalerList
	)
	_, refused, err := gather(
		read(ctx, a, &d.Service), read(ctx, a, &d.ConfigMap), read(ctx, a, &d.Secret),
		func() error { return a.listLabelled(ctx, &ingresses) },
		func() error { return a.client.List(ctx, &autoscalers, client.InNamespace(a.key.Namespace)) },
	)
	d.Refused = append(d.Refused, refused...)
	if len(ingresses.Items) > 0 {
		d.Ingresses = &ingresses
	}
	for i, h := range autoscalers.Items {
		if targets(autoscalingv2.CrossVersionObjectReference(h.Spec.ScaleTargetRef), Either, a.key.Name) && (d.Autoscaler == nil || h.Name == a.key.Name) {
			d.Autoscaler = &autoscalers.Items[i]
		}
	}
	return d, err
}

func (a App) listLabelled(ctx context.Context, list client.ObjectList) error {
	if validation.IsValidLabelValue(a.key.Name) != nil {
		return nil // Nothing can carry a name this long as a label.
	}
	return a.client.List(ctx, list, client.InNamespace(a.key.Namespace), client.MatchingLabels{ManagerLabel: a.key.Name})
}

// Pods returns the Pods that the app's workloads select, and the GiB that one replica claims.
func (a App) Pods(ctx context.Context) (pods []*corev1.Pod, storage float64, err error) {
	w, _, err := a.withJob(ctx)
	if err != nil {
		return nil, 0, err
	}
	var selectors []*metav1.LabelSelector
	if w.Deployment != nil {
		selectors = append(selectors, w.Deployment.Spec.Selector)
	}
	if w.StatefulSet != nil {
		selectors = append(selectors, w.StatefulSet.Spec.Selector)
		for _, claim := range w.StatefulSet.Spec.VolumeClaimTemplates {
			storage += claim.Spec.Resources.Requests.Storage().AsApproximateFloat64() / (1 << 30)
		}
	}
	if w.Job != nil {
		selectors = append(selectors, w.Job.Spec.Selector)
	}
	for _, s := range selectors {
		selector, err := metav1.LabelSelectorAsSelector(s)
		if err != nil {
			return nil, 0, err
		}
		var list corev1.PodList
		if err := a.client.List(ctx, &list, client.InNamespace(a.key.Namespace), client.MatchingLabelsSelector{Selector: selector}); err != nil {
			return nil, 0, err
		}
		for i := range list.Items {
			pods = append(pods, &list.Items[i])
		}
	}
	// Two workloads can select the same Pod.
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	return slices.CompactFunc(pods, func(a, b *corev1.Pod) bool { return a.Name == b.Name }), storage, nil
}
