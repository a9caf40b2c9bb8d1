package install

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/deploy"
	"paddock.dev/paddock/internal/manifest"
)

// part can be switched off. It has a flag of the server, and the files of deploy/base with a prefix.
type part struct {
	flag, prefix string
	on           bool
}

func partsOf(spec *paddockv1.InstallationSpec) []part {
	return []part{
		{"compositions", "compose", ptr.Deref(spec.Compositions, true)},
		{"gateway", "gateway", ptr.Deref(spec.Gateway, true)},
		{"maintenance", "maintenance", ptr.Deref(spec.Maintenance, true)},
	}
}

// render returns every child that an Installation should have, with the workloads last.
func render(inst *paddockv1.Installation, release Release, certs certificates) (objects, error) {
	shared, sharedErr := sharedObjects(&inst.Spec)
	secrets, secretsErr := certs.objects()
	own, ownErr := manifest.ReadFS(manifests, "manifests/server.yaml", "manifests/node.yaml")
	if err := errors.Join(sharedErr, secretsErr, ownErr); err != nil {
		return nil, err
	}
	// Both read the CA certificate only at startup, so a new one has to roll them.
	authority := map[string]string{"paddock.dev/authority": digest(certs.authority.Cert)}
	err := errors.Join(
		edit(own, "Deployment", func(d *appsv1.Deployment) {
			d.Spec.Replicas, d.Spec.Template.Annotations = &inst.Spec.ServerReplicas, authority
			configureServer(&d.Spec.Template.Spec, &inst.Spec, release.Image)
		}),
		edit(own, "DaemonSet", func(d *appsv1.DaemonSet) {
			d.Spec.Template.Annotations = authority
			configureNode(&d.Spec.Template.Spec, &inst.Spec, release.Image)
		}),
	)
	children := slices.Concat(shared, secrets, own)
	for _, child := range children {
		markManaged(child, inst)
	}
	slices.SortStableFunc(children, func(a, b *unstructured.Unstructured) int { return stageOf(a) - stageOf(b) })
	return children, err
}

// sharedObjects are those of package deploy, without the operator's own namespace and CRD. A part
// that is off keeps its CRDs, which may hold users' objects.
func sharedObjects(spec *paddockv1.InstallationSpec) (objects, error) {
	all, err := deploy.Load(func(file string) bool {
		return slices.ContainsFunc(partsOf(spec), func(p part) bool { return !p.on && strings.HasPrefix(file, "base/"+p.prefix) })
	})
	return slices.DeleteFunc(all, func(obj *unstructured.Unstructured) bool {
		return obj.GetKind() == "Namespace" && obj.GetName() == deploy.Namespace || obj.GetName() == installationCRD
	}), err
}

// markManaged labels a child as the Installation's. Those that hold users' objects get no owner, so that
// neither pruning nor a foreground deletion removes them before the finalizer has checked that they are unused.
func markManaged(child *unstructured.Unstructured, inst *paddockv1.Installation) {
	child.SetLabels(labels.Merge(child.GetLabels(), labels.Set{managedLabel: operatorName}))
	if child.GetKind() != crdKind && child.GetKind() != "Namespace" {
		child.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(inst, paddockv1.GroupVersion.WithKind("Installation"))})
	}
	child.SetAnnotations(labels.Merge(child.GetAnnotations(), labels.Set{digestAnnotation: digest(child.Object)}))
}

func digest(value any) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(value) // It is bytes, or came from JSON.
	return hex.EncodeToString(hash.Sum(nil)[:8])
}

// childKinds says of each kind of child whether any is outside Paddock's namespace.
func childKinds() (map[schema.GroupVersionKind]bool, error) {
	children, err := render(&paddockv1.Installation{}, Release{}, certificates{})
	kinds := map[schema.GroupVersionKind]bool{}
	for _, child := range children {
		kind := child.GroupVersionKind()
		kinds[kind] = kinds[kind] || child.GetNamespace() != deploy.Namespace
	}
	return kinds, err
}

// The order in which children are made.
const (
	stageCRDs = iota
	stageSupport
	stageWorkloads
)

func stageOf(child interface {
	GroupVersionKind() schema.GroupVersionKind
}) int {
	switch gvk := child.GroupVersionKind(); {
	case gvk.Kind == crdKind:
		return stageCRDs
	// A webhook goes with the server: without one, it refuses every eviction in the cluster.
	case gvk.Group == appsv1.GroupName, gvk.Kind == "ValidatingWebhookConfiguration":
		return stageWorkloads
	}
	return stageSupport
}
