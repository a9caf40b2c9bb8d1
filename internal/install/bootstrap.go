package install

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	paddockv1 "paddock.dev/paddock/api/paddock/v1alpha1"
	"paddock.dev/paddock/deploy"
	"paddock.dev/paddock/internal/manifest"
)

// Manifests returns the operator with its CRD and RBAC, and last the Installation. That is read
// from custom, or has the defaults if custom is nil.
func Manifests(image string, custom io.Reader) ([]*unstructured.Unstructured, error) {
	crd, crdErr := manifest.ReadFS(deploy.Manifests, "crds/paddock.dev_installations.yaml")
	operator, operatorErr := manifest.ReadFS(manifests, "manifests/operator.yaml")
	clusterRules, namespaceRules, rulesErr := childRules()
	inst, instErr := readInstallation(custom)
	if err := errors.Join(crdErr, operatorErr, rulesErr, instErr); err != nil {
		return nil, err
	}
	crd[0].SetLabels(map[string]string{componentLabel: operatorName})
	return slices.Concat(crd, operator, objects{inst}), errors.Join(
		edit(operator, "ClusterRole", func(r *rbacv1.ClusterRole) { r.Rules = append(r.Rules, clusterRules...) }),
		edit(operator, "Role", func(r *rbacv1.Role) { r.Rules = append(r.Rules, namespaceRules...) }),
		edit(operator, "Deployment", func(d *appsv1.Deployment) {
			c := &d.Spec.Template.Spec.Containers[0]
			c.Image, c.Args = image, append(c.Args, "--image="+image)
		}),
	)
}

func readInstallation(custom io.Reader) (*unstructured.Unstructured, error) {
	inst := &unstructured.Unstructured{}
	inst.SetGroupVersionKind(paddockv1.GroupVersion.WithKind("Installation"))
	inst.SetName(paddockv1.InstallationName)
	if custom == nil {
		return inst, nil
	}
	all, err := manifest.Read(custom)
	if err != nil {
		return nil, fmt.Errorf("reading the Installation: %w", err)
	}
	if len(all) != 1 || all[0].GroupVersionKind() != inst.GroupVersionKind() || all[0].GetName() != inst.GetName() {
		return nil, fmt.Errorf("the file must hold just %s, of %s", describe(inst), paddockv1.GroupVersion)
	}
	return all[0], nil
}

// childRules are the permissions to manage each kind of child: in the cluster, and in Paddock's namespace.
func childRules() (cluster, namespace []rbacv1.PolicyRule, err error) {
	kinds, err := childKinds()
	for kind, outside := range kinds {
		resource, _ := meta.UnsafeGuessKindToResource(kind)
		rule := rbacv1.PolicyRule{
			APIGroups: []string{kind.Group}, Resources: []string{resource.Resource},
			Verbs: []string{"get", "list", "watch", "create", "patch", "delete"},
		}
		if outside {
			cluster = append(cluster, rule)
		} else {
			namespace = append(namespace, rule)
		}
	}
	byResource := func(a, b rbacv1.PolicyRule) int { return cmp.Compare(a.Resources[0], b.Resources[0]) }
	slices.SortFunc(cluster, byResource)
	slices.SortFunc(namespace, byResource)
	return cluster, namespace, err
}
