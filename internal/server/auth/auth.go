// Package auth asks Kubernetes who a caller is and what they may do.
//
// k8s.io/apiserver's delegating authenticator does not fit: it keeps refusals in a cache with no size
// limit, and looks tokens up outside the request's context, where package overload cannot queue them.
// Its authorizer would link a CEL interpreter into the CLI.
package auth

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	agentsv1 "paddock.dev/paddock/api/agents/v1beta1"
)

const (
	// cacheTTL is how long a revoked token or right can go on working. Refusals are not
	// remembered, so a new right works at once and unauthenticated clients cannot fill the cache.
	cacheTTL  = 10 * time.Second
	cacheSize = 4096
)

type (
	// User is an authenticated caller.
	User = authenticationv1.UserInfo
	// Action is what a caller wants to do, in the terms of RBAC.
	Action = authorizationv1.ResourceAttributes
)

// SandboxSubresource is the right to create a subresource of a Sandbox. For "proxy", which opens its
// ports and files, that one verb stands for all methods, since a GET can open a WebSocket.
func SandboxSubresource(key client.ObjectKey, subresource string) Action {
	return Action{
		Verb: "create", Group: agentsv1.GroupVersion.Group, Version: agentsv1.GroupVersion.Version,
		Resource: "sandboxes", Subresource: subresource, Namespace: key.Namespace, Name: key.Name,
	}
}

// Reviewer checks callers by TokenReview and SubjectAccessReview. Its errors are StatusErrors.
type Reviewer struct {
	client client.Writer
	// Both are keyed by hashes, so that an entry's size is bounded and no token is kept.
	users, grants *cache.LRUExpireCache
	reviews       singleflight.Group
}

// New returns a Reviewer that asks through c, which must come from kube.NewClient.
func New(c client.Writer) *Reviewer {
	return &Reviewer{client: c, users: cache.NewLRUExpireCache(cacheSize), grants: cache.NewLRUExpireCache(cacheSize)}
}

// Check returns the user that a request acts as, if that user may carry out the action.
func (r *Reviewer) Check(req *http.Request, action Action) (User, error) {
	user, err := r.Identify(req)
	if err != nil {
		return User{}, err
	}
	return user, r.Authorize(req.Context(), user, action)
}

// Identify returns the user that a request acts as.
func (r *Reviewer) Identify(req *http.Request) (User, error) {
	user, err := r.Authenticate(req.Context(), BearerToken(req))
	if err != nil {
		return User{}, err
	}
	return r.impersonate(req, user)
}

// Authorize returns nil if the user may carry out the action.
func (r *Reviewer) Authorize(ctx context.Context, user User, action Action) error {
	return r.review(ctx, user, authorizationv1.SubjectAccessReviewSpec{ResourceAttributes: &action})
}

// CheckPath returns nil if a request's user may get its path, which RBAC names in nonResourceURLs.
func (r *Reviewer) CheckPath(req *http.Request) error {
	user, err := r.Identify(req)
	if err != nil {
		return err
	}
	return r.review(req.Context(), user, authorizationv1.SubjectAccessReviewSpec{
		NonResourceAttributes: &authorizationv1.NonResourceAttributes{Verb: "get", Path: req.URL.Path},
	})
}

func (r *Reviewer) review(ctx context.Context, user User, spec authorizationv1.SubjectAccessReviewSpec) error {
	spec.User, spec.UID, spec.Groups, spec.Extra = user.Username, user.UID, user.Groups, map[string]authorizationv1.ExtraValue{}
	review := &authorizationv1.SubjectAccessReview{Spec: spec}
	for key, values := range user.Extra {
		review.Spec.Extra[key] = authorizationv1.ExtraValue(values)
	}
	question, err := json.Marshal(review.Spec)
	if err != nil {
		return apierrors.NewInternalError(err)
	}
	key := sha256.Sum256(question)
	if _, ok := r.grants.Get(key); ok {
		return nil
	}
	if err := r.client.Create(ctx, review); err != nil {
		return unavailable("access", err)
	}
	if !review.Status.Allowed {
		return forbidden(spec)
	}
	r.grants.Add(key, struct{}{}, cacheTTL)
	return nil
}

func forbidden(spec authorizationv1.SubjectAccessReviewSpec) error {
	action := spec.ResourceAttributes
	if action == nil {
		return apierrors.NewForbidden(schema.GroupResource{}, "", fmt.Errorf("user %q cannot get path %q", spec.User, spec.NonResourceAttributes.Path))
	}
	resource := strings.TrimSuffix(action.Resource+"/"+action.Subresource, "/")
	why := fmt.Sprintf("User %q cannot %s resource %q in API group %q", spec.User, action.Verb, resource, action.Group)
	if action.Namespace != "" {
		why += fmt.Sprintf(" in the namespace %q", action.Namespace)
	}
	return apierrors.NewForbidden(schema.GroupResource{Group: action.Group, Resource: action.Resource}, action.Name, errors.New(why))
}
