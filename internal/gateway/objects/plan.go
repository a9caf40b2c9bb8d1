package objects

import (
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// shortText is the most objects that are applied strictly one by one. Parallel writes would save them little.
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

// role says which earlier objects an object may depend on.
type role int

const (
	unknown  role = iota // It may depend on anything, and anything on it, as with a quota or a webhook.
	setting              // It depends on no setting or workload.
	workload             // It depends on settings, which its Pods read as they start.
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

// steps divides ordered objects into batches, within which the only dependencies are those of workloads on settings.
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

// maxParallelWrites is the most writes that one Apply has in flight.
const maxParallelWrites = 16

// writeInParallel writes the objects of a step, each workload after every setting before it.
// It returns the earliest object's failure. After one it starts no later write, but lets those in
// flight finish: a cancelled write might have been made, and could not be reported.
func writeInParallel(step []Object, write func(Object) error) error {
	var (
		mu       sync.Mutex
		failure  error
		failedAt = len(step)
	)
	attempt := func(i int) {
		mu.Lock()
		late := i > failedAt
		mu.Unlock()
		if late {
			return
		}
		err := write(step[i])
		mu.Lock()
		defer mu.Unlock()
		if err != nil && i < failedAt {
			failure, failedAt = err, i
		}
	}
	var writes errgroup.Group
	writes.SetLimit(maxParallelWrites)
	// Each workload waits for the settings since the last one, and for that one's own wait.
	settings := new(sync.WaitGroup)
	for i, obj := range step {
		needed, isWorkload := settings, roleOf(kindOf(obj)) == workload
		if isWorkload {
			settings = new(sync.WaitGroup)
		}
		next := settings
		next.Add(1)
		writes.Go(func() error {
			if isWorkload {
				needed.Wait()
				next.Done()
			} else {
				defer next.Done()
			}
			attempt(i)
			return nil
		})
	}
	_ = writes.Wait() // Failures are kept above, by position.
	return failure
}
