package compose

import (
	"context"
	"errors"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"paddock.dev/paddock/internal/compose/xrd"
)

// roles returns the ClusterRoles that give the composer a definition's kinds, and the users of a
// namespace those that are namespaced. They have no owner, since the garbage collector could
// take them while instances still need finalizing.
func roles(def *xrd.Definition, offerings []offering) []*rbacv1.ClusterRole {
	var all, namespaced []string
	for _, o := range offerings {
		plural := o.crd.Spec.Names.Plural
		all = append(all, plural, plural+"/status", plural+"/finalizers")
		if o.crd.Spec.Scope == extv1.NamespaceScoped {
			namespaced = append(namespaced, plural)
		}
	}
	role := func(name, aggregate string, resources []string, verbs ...string) *rbacv1.ClusterRole {
		role := &rbacv1.ClusterRole{
			APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole",
			Name:   "paddock:composite:" + def.Name + ":" + name,
			Labels: map[string]string{aggregate + "/aggregate-to-" + name: "true"},
		}
		if len(resources) > 0 {
			role.Rules = []rbacv1.PolicyRule{{APIGroups: []string{def.Spec.Group}, Resources: resources, Verbs: verbs}}
		}
		return role
	}
	return []*rbacv1.ClusterRole{
		role("composer", "paddock.dev", all, "get", "list", "watch", "create", "update", "patch", "delete"),
		role("edit", rbacv1.GroupName, namespaced, "create", "update", "patch", "delete", "deletecollection"),
		role("view", rbacv1.GroupName, namespaced, "get", "list", "watch"),
	}
}

func (r *definitions) grant(ctx context.Context, def *xrd.Definition, offerings []offering) error {
	for _, role := range roles(def, offerings) {
		if _, err := r.apply(ctx, role); err != nil {
			return fmt.Errorf("applying the ClusterRole %s: %w", role.Name, err)
		}
	}
	return nil
}

func (r *definitions) revoke(ctx context.Context, def *xrd.Definition) (err error) {
	for _, role := range roles(def, nil) {
		err = errors.Join(err, client.IgnoreNotFound(r.definer.Delete(ctx, role)))
	}
	return err
}
