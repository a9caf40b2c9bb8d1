package objects

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// shortText is the most objects that are applied strictly one by one. Overlap would save them little.
const shortText = 16

var (
	namespaceKind  = schema.GroupKind{Kind: "Namespace"}
	secretKind     = schema.GroupKind{Kind: "Secret"}
	definitionKind = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

func kindOf(obj Object) schema.GroupKind { return obj.GroupVersionKind().GroupKind() }

// definitions returns the CRDs among objects, by each kind and version that they serve.
func definitions(all []Object) map[schema.GroupVersionKind]Object {
	defined := map[schema.GroupVersionKind]Object{}
	for _, obj := range all {
		if kindOf(obj) != definitionKind {
			continue
		}
		group, _, _ := unstructured.NestedString(obj.Object, "spec", "group")
		kind, _, _ := unstructured.NestedString(obj.Object, "spec", "names", "kind")
		versions, _, _ := unstructured.NestedSlice(obj.Object, "spec", "versions")
		for _, version := range versions {
			fields, _ := version.(map[string]any)
			if name, ok := fields["name"].(string); ok && fields["served"] == true {
				defined[schema.GroupVersionKind{Group: group, Version: name, Kind: kind}] = obj
			}
		}
	}
	return defined
}

// order keeps the order of a text, but brings a Namespace or a CRD before the first object that needs it.
func order(all []Object) []Object {
	defined, namespaces := definitions(all), map[string]Object{}
	for _, obj := range all {
		if kindOf(obj) == namespaceKind && namespaces[obj.GetName()] == nil {
			namespaces[obj.GetName()] = obj
		}
	}
	ordered, placed := make([]Object, 0, len(all)), map[Object]bool{nil: true}
	for _, obj := range all {
		for _, next := range []Object{namespaces[obj.GetNamespace()], defined[obj.GroupVersionKind()], obj} {
			if !placed[next] {
				ordered, placed[next] = append(ordered, next), true
			}
		}
	}
	return ordered
}

// role says what an object can need of those before it.
type role int

const (
	unknown  role = iota // Anything, and anything may need it, as with a quota or a webhook.
	setting              // No setting and no workload.
	workload             // Settings, which its Pods read as they start.
)

func roleOf(kind schema.GroupKind) role {
	switch kind.String() {
	case "ConfigMap", "Secret", "Service", "PersistentVolumeClaim", "Ingress.networking.k8s.io", "HorizontalPodAutoscaler.autoscaling":
		return setting
	case "Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "Job.batch", "CronJob.batch", "Pod":
		return workload
	}
	return unknown
}

// steps divides ordered objects into runs in which nothing is needed but settings, by workloads.
func steps(ordered []Object) [][]Object {
	type identity struct {
		kind            schema.GroupKind
		namespace, name string
	}
	var (
		runs    [][]Object
		last    schema.GroupKind
		members map[identity]bool
	)
	for _, obj := range ordered {
		kind := kindOf(obj)
		id := identity{kind, obj.GetNamespace(), obj.GetName()}
		fits := kind == last || roleOf(kind) != unknown && roleOf(last) != unknown
		if len(ordered) <= shortText || !fits || members[id] {
			runs, members = append(runs, nil), map[identity]bool{}
		}
		runs[len(runs)-1], members[id], last = append(runs[len(runs)-1], obj), true, kind
	}
	return runs
}
