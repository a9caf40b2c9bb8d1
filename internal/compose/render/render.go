// Package render is "paddock render": the engine, with files in place of a cluster.
package render

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	xpv1 "paddock.dev/paddock/api/apiextensions/v1beta1"
	"paddock.dev/paddock/internal/compose/engine"
	"paddock.dev/paddock/internal/compose/xrd"
	"paddock.dev/paddock/internal/kube"
)

// Files holds the objects in each file.
type Files struct {
	// Composite has the composite or the claim, and Composition the Composition. Either may have more.
	Composite, Composition []*unstructured.Unstructured
	// Definition and Observed are nil if no file was given.
	Definition, Observed []*unstructured.Unstructured
	// Extra has EnvironmentConfigs and connection Secrets, which are also taken from every other file.
	Extra []*unstructured.Unstructured

	// Namespace is for a claim or a namespaced composite that has none.
	Namespace string
	// FullComposite keeps the composite's spec and metadata in the result.
	FullComposite bool
}

// Result is what would be written.
type Result struct {
	// Objects are the composite, and then what it composes.
	Objects  []*unstructured.Unstructured
	Warnings []string
	// Faults are the errors of single templates, which do not affect the others.
	Faults []error
}

// Render makes one pass over the files.
func Render(files Files) (*Result, error) {
	result := &Result{}
	composition, err := result.composition(files)
	if err != nil {
		return nil, err
	}
	program, err := engine.Compile(&composition.Spec)
	if err != nil {
		return nil, err
	}
	in := engine.Input{Scope: Scope}
	if in.Definition, err = result.definition(files, composition); err != nil {
		return nil, err
	}
	if in.Composite, err = result.composite(files, composition, in.Definition); err != nil {
		return nil, err
	}
	if in.EnvironmentConfigs, err = decodeAll[xpv1.EnvironmentConfig](result, files.all(), "EnvironmentConfig"); err != nil {
		return nil, err
	}
	in.Observed = observed(files.Observed, in.Composite, program.Anonymous)
	in.Secret = func(name types.NamespacedName) (*corev1.Secret, error) {
		secrets, err := decodeAll[corev1.Secret](&Result{}, files.all(), "Secret")
		return findSecret(secrets, name), err
	}
	out, err := program.Render(in)
	if errors.Is(err, engine.ErrNoEnvironmentConfig) {
		err = fmt.Errorf("%w; give it with --extra-resources", err)
	}
	if err != nil {
		return nil, err
	}
	result.add(in.Composite, out, program.Anonymous, files.FullComposite)
	return result, nil
}

func (r *Result) add(given xrd.Composite, out *engine.Output, anonymous, full bool) {
	r.Warnings = append(r.Warnings, out.Warnings...)
	for _, fault := range out.Faults {
		if errors.Is(fault, engine.ErrAbsent) {
			r.Warnings = append(r.Warnings, fault.Error())
		} else {
			r.Faults = append(r.Faults, fault)
		}
	}
	r.Objects = append(r.Objects, summary(given, out, full))
	if !anonymous {
		slices.SortFunc(out.Resources, func(a, b *engine.Resource) int { return cmp.Compare(a.Name, b.Name) })
	}
	for _, resource := range out.Resources {
		if resource.Object == nil {
			continue
		}
		r.Objects = append(r.Objects, resource.Object)
		if typed, err := kube.Scheme.New(resource.Type); err == nil {
			if err := decodeStrictly(resource.Object, typed); err != nil {
				r.Warnings = append(r.Warnings, fmt.Sprintf("resource %q does not fit the schema of %s: %v", resource.Name, resource.Type.Kind, err))
			}
		}
	}
}

// summary returns the composite with its Ready condition. Unless full, it has only what patches wrote.
func summary(given xrd.Composite, out *engine.Output, full bool) *unstructured.Unstructured {
	xr := out.Composite.Unstructured
	status, _ := xr.Object["status"].(map[string]any)
	if !full {
		xr = &unstructured.Unstructured{Object: changes(given.Object, xr.Object)}
		xr.SetGroupVersionKind(given.GroupVersionKind())
		xr.SetName(given.GetName())
		xr.SetNamespace(given.GetNamespace())
	}
	ready := out.Ready()
	condition := map[string]any{
		"type": ready.Type, "status": string(ready.Status), "reason": ready.Reason,
		// A fixed time lets results be compared.
		"lastTransitionTime": time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC).Format(time.RFC3339),
	}
	if ready.Message != "" {
		condition["message"] = ready.Message
	}
	if status == nil {
		status = map[string]any{}
	}
	status["conditions"], xr.Object["status"] = []any{condition}, status
	return xr
}

func changes(before, after map[string]any) map[string]any {
	changed := map[string]any{}
	for key, value := range after {
		old, wasObject := before[key].(map[string]any)
		switch object, isObject := value.(map[string]any); {
		case reflect.DeepEqual(before[key], value):
		case wasObject && isObject:
			changed[key] = changes(old, object)
		default:
			changed[key] = value
		}
	}
	return changed
}

// clusterScoped are the kinds of kube.Scheme that have no namespace.
var clusterScoped = sets.New(
	"CSIDriver", "CSINode", "CertificateSigningRequest", "ClusterRole", "ClusterRoleBinding", "ClusterTrustBundle", "ComponentStatus", "DeviceClass",
	"DeviceTaintRule", "FlowSchema", "IPAddress", "IngressClass", "Installation", "MaintenanceLimit", "MaintenanceRequest", "MutatingAdmissionPolicy",
	"MutatingAdmissionPolicyBinding", "MutatingWebhookConfiguration", "Namespace", "Node", "PersistentVolume", "PriorityClass",
	"PriorityLevelConfiguration", "ResourceSlice", "RuntimeClass", "ServiceCIDR", "StorageClass", "StorageVersionMigration", "ValidatingAdmissionPolicy",
	"ValidatingAdmissionPolicyBinding", "ValidatingWebhookConfiguration", "VolumeAttachment", "VolumeAttributesClass",
)

// Scope tells the scope of Kubernetes' kinds and Paddock's without a cluster. It is "" for any other kind.
func Scope(gvk schema.GroupVersionKind) xpv1.Scope {
	switch {
	case !kube.Scheme.Recognizes(gvk):
		return ""
	case gvk.Group == xpv1.Group, clusterScoped.Has(gvk.Kind):
		return xpv1.ScopeCluster
	}
	return xpv1.ScopeNamespaced
}

func decodeStrictly(obj *unstructured.Unstructured, into any) error {
	return runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(obj.Object, into, true)
}
