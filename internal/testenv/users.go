package testenv

import (
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"

	"paddock.dev/paddock/deploy"
)

// As returns a configuration that impersonates a user.
func (e *Env) As(user string, groups ...string) *rest.Config {
	cfg := rest.CopyConfig(e.Config)
	cfg.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: groups}
	return cfg
}

// ServerConfig returns a configuration with the identity, and so just the rights, of Paddock's server.
func (e *Env) ServerConfig(t testing.TB) *rest.Config {
	t.Helper()
	return e.tokenConfig(t, &corev1.ServiceAccount{
		Namespace: deploy.Namespace, Name: deploy.ServerAccount,
	})
}

// User makes a ServiceAccount that may do what rules say in the test's namespace, and nothing
// else. It returns a configuration with that account's token.
func (e *Env) User(t testing.TB, name string, rules ...rbacv1.PolicyRule) *rest.Config {
	t.Helper()
	account := &corev1.ServiceAccount{ObjectMeta: e.Meta(name)}
	Must(t, e.Client.Create(t.Context(), &rbacv1.Role{ObjectMeta: e.Meta(name), Rules: rules}))
	Must(t, e.Client.Create(t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: e.Meta(name),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: e.Namespace, Name: name}},
	}))
	Must(t, e.Client.Create(t.Context(), account))
	return e.tokenConfig(t, account)
}

func (e *Env) tokenConfig(t testing.TB, account *corev1.ServiceAccount) *rest.Config {
	t.Helper()
	request := &authenticationv1.TokenRequest{}
	Must(t, e.Client.SubResource("token").Create(t.Context(), account, request))
	cfg := rest.AnonymousClientConfig(e.Config)
	cfg.BearerToken = request.Status.Token
	return cfg
}
