package apps

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"paddock.dev/paddock/internal/gateway/cluster"
)

// part is an object of an app, and where it is served.
type part struct {
	metav1.Object
	resource schema.GroupVersionResource
}

// Delete deletes every part of the app, and returns how many there were. It finds them all before
// it deletes any, and deletes the workloads last, so that a repeat can finish what was interrupted.
func (a App) Delete(ctx context.Context) (int, error) {
	parts, err := a.parts(ctx)
	if err != nil {
		return 0, err
	}
	for _, p := range parts {
		options := &metav1.DeleteOptions{
			Preconditions:     metav1.NewUIDPreconditions(string(p.GetUID())),
			PropagationPolicy: new(metav1.DeletePropagationBackground),
		}
		err := a.client.Request(http.MethodDelete, p.resource, a.key.Namespace).Name(p.GetName()).Body(options).Do(ctx).Error()
		if client.IgnoreNotFound(err) != nil {
			return 0, fmt.Errorf("deleting %s %q: %w", p.resource.Resource, p.GetName(), err)
		}
	}
	return len(parts), nil
}

// DeleteDeployment deletes the app's Deployment and its Pods, and nothing else.
func (a App) DeleteDeployment(ctx context.Context) error {
	return a.client.Delete(ctx, &appsv1.Deployment{Namespace: a.key.Namespace, Name: a.key.Name}, client.PropagationPolicy(metav1.DeletePropagationBackground))
}

// search finds an app's objects of one kind.
type search struct {
	kind schema.GroupVersionKind
	find finder
}

func (a App) parts(ctx context.Context) ([]part, error) {
	var set *appsv1.StatefulSet
	if err := read(ctx, a, &set)(); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	name, core, certManager := a.key.Name, corev1.SchemeGroupVersion, schema.GroupVersion{Group: "cert-manager.io", Version: "v1"}
	labelled := func(obj metav1.Object) bool { return obj.GetLabels()[ManagerLabel] == name }
	var parts []part
	for _, s := range []search{
		{autoscalingv2.SchemeGroupVersion.WithKind("HorizontalPodAutoscaler"), a.scaling},
		{networkingv1.SchemeGroupVersion.WithKind("Ingress"), a.where(labelled)},
		{certManager.WithKind("Certificate"), a.where(labelled)},
		{certManager.WithKind("Issuer"), a.where(labelled)},
		{core.WithKind("Service"), a.where(func(obj metav1.Object) bool { return labelled(obj) || obj.GetName() == name })},
		{batchv1.SchemeGroupVersion.WithKind("Job"), a.byName},
		{core.WithKind("ConfigMap"), a.byName},
		{core.WithKind("Secret"), a.byName},
		{core.WithKind("PersistentVolumeClaim"), a.where(func(obj metav1.Object) bool { return labelled(obj) || madeBy(set, obj) })},
		{appsv1.SchemeGroupVersion.WithKind("Deployment"), a.byName},
		{appsv1.SchemeGroupVersion.WithKind("StatefulSet"), a.byName},
	} {
		// RBAC refuses a kind that is not served before anything says so, so discovery is asked first.
		resource, err := a.client.Resolve(ctx, s.kind)
		if meta.IsNoMatchError(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		found, err := s.find(ctx, resource.GroupVersionResource)
		if client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		for _, obj := range found {
			if s.kind.Group == appsv1.GroupName || !claimedElsewhere(name, obj) {
				parts = append(parts, part{obj, resource.GroupVersionResource})
			}
		}
	}
	return parts, nil
}

// claimedElsewhere reports whether an object that looks like the app's says that it is another's.
func claimedElsewhere(app string, obj metav1.Object) bool {
	if manager, ok := obj.GetLabels()[ManagerLabel]; ok {
		return manager != app
	}
	owner := metav1.GetControllerOf(obj)
	return owner != nil && !targets(autoscalingv2.CrossVersionObjectReference{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name}, Either, app)
}

// madeBy reports whether a claim has the name and the labels that a StatefulSet, which may be
// nil, gives to the claims from its templates.
func madeBy(set *appsv1.StatefulSet, claim metav1.Object) bool {
	return set != nil && labels.SelectorFromSet(set.Spec.Selector.MatchLabels).Matches(labels.Set(claim.GetLabels())) &&
		slices.ContainsFunc(set.Spec.VolumeClaimTemplates, func(template corev1.PersistentVolumeClaim) bool {
			ordinal, ok := strings.CutPrefix(claim.GetName(), template.Name+"-"+set.Name+"-")
			n, err := strconv.ParseUint(ordinal, 10, 31)
			return ok && err == nil && ordinal == strconv.FormatUint(n, 10)
		})
}

// finder returns an app's objects of one resource.
type finder func(context.Context, schema.GroupVersionResource) ([]metav1.Object, error)

// byName finds the object with the app's name.
func (a App) byName(ctx context.Context, resource schema.GroupVersionResource) ([]metav1.Object, error) {
	var obj metav1.PartialObjectMetadata
	if err := metadata(ctx, a.client.Request(http.MethodGet, resource, a.key.Namespace).Name(a.key.Name), "PartialObjectMetadata", &obj); err != nil {
		return nil, err
	}
	return []metav1.Object{&obj}, nil
}

// where finds the objects in the app's namespace for which belongs is true.
func (a App) where(belongs func(metav1.Object) bool) finder {
	return func(ctx context.Context, resource schema.GroupVersionResource) (found []metav1.Object, err error) {
		var list metav1.PartialObjectMetadataList
		err = metadata(ctx, a.client.Request(http.MethodGet, resource, a.key.Namespace), "PartialObjectMetadataList", &list)
		for i := range list.Items {
			if belongs(&list.Items[i]) {
				found = append(found, &list.Items[i])
			}
		}
		return found, err
	}
}

// scaling finds the autoscalers of the app's workloads.
func (a App) scaling(ctx context.Context, _ schema.GroupVersionResource) (found []metav1.Object, err error) {
	live, err := a.autoscalers(ctx, Either)
	for i := range live {
		found = append(found, &live[i])
	}
	return found, err
}

func metadata(ctx context.Context, request *rest.Request, as string, into any) error {
	body, err := cluster.Body(ctx, request.SetHeader("Accept", "application/json;g=meta.k8s.io;v=v1;as="+as))
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}
