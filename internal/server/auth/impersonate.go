package auth

import (
	"net/http"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
)

// impersonate honours kubectl's --as and --as-group as the API server does.
func (r *Reviewer) impersonate(req *http.Request, caller User) (User, error) {
	name := req.Header.Get(authenticationv1.ImpersonateUserHeader)
	for header := range req.Header {
		known := header == authenticationv1.ImpersonateUserHeader || header == authenticationv1.ImpersonateGroupHeader
		if strings.HasPrefix(header, "Impersonate-") && (!known || name == "") {
			return User{}, apierrors.NewBadRequest("impersonation here takes a user, optionally groups, and nothing else")
		}
	}
	if name == "" {
		return caller, nil
	}
	groups := slices.Clone(req.Header.Values(authenticationv1.ImpersonateGroupHeader))
	needs := []Action{{Resource: "users", Name: name}}
	for _, group := range groups {
		needs = append(needs, Action{Resource: "groups", Name: group})
	}
	if namespace, account, err := serviceaccount.SplitUsername(name); err == nil {
		needs[0] = Action{Resource: "serviceaccounts", Namespace: namespace, Name: account}
		if len(groups) == 0 {
			groups = serviceaccount.MakeGroupNames(namespace)
		}
	}
	for _, need := range needs {
		need.Verb = "impersonate"
		if err := r.Authorize(req.Context(), caller, need); err != nil {
			return User{}, err
		}
	}
	if name != user.Anonymous && !slices.Contains(groups, user.AllUnauthenticated) {
		groups = append(groups, user.AllAuthenticated)
	}
	return User{Username: name, Groups: groups}, nil
}
