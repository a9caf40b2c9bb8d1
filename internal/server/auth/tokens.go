package auth

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	"paddock.dev/paddock/internal/overload"
)

const (
	// knownTokenTTL is how long a token that was valid skips the queue of unknown ones.
	knownTokenTTL = time.Hour
	reviewTimeout = 30 * time.Second
)

// validToken is the last review that found a token valid.
type validToken struct {
	user User
	at   time.Time
}

// BearerToken returns a request's token, or "".
func BearerToken(req *http.Request) string {
	scheme, token, _ := strings.Cut(req.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// Authenticate returns the user that a bearer token stands for, and admits the request of ctx as theirs.
func (r *Reviewer) Authenticate(ctx context.Context, token string) (User, error) {
	user, err := r.userOf(ctx, token, cacheTTL)
	if err != nil {
		return User{}, err
	}
	return user, Admit(ctx, user)
}

// Charge admits a request that the API server will check itself, as whoever its token last stood for.
// One with no valid token goes on as an unauthenticated one, whose connection may be closed to make room.
func (r *Reviewer) Charge(req *http.Request) error {
	user, err := r.userOf(req.Context(), BearerToken(req), knownTokenTTL)
	if apierrors.IsUnauthorized(err) {
		return nil
	} else if err != nil {
		return err
	}
	return Admit(req.Context(), user)
}

// Admit counts the request of ctx as a user's. A namespace's service accounts have one share between
// them, since a tenant can make as many as it likes.
func Admit(ctx context.Context, user User) error {
	if namespace, _, err := serviceaccount.SplitUsername(user.Username); err == nil {
		return overload.Admit(ctx, overload.Namespace(namespace))
	}
	return overload.Admit(ctx, "user "+user.Username)
}

// userOf believes a review that is younger than maxAge. Callers with one token share a new one.
func (r *Reviewer) userOf(ctx context.Context, token string, maxAge time.Duration) (User, error) {
	if token == "" {
		return User{}, apierrors.NewUnauthorized("a bearer token is required")
	}
	key := sha256.Sum256([]byte(token))
	last, known := r.users.Get(key)
	if known && time.Since(last.(validToken).at) < maxAge {
		return last.(validToken).user, nil
	}
	select {
	case <-ctx.Done():
		return User{}, unavailable("the token", ctx.Err())
	case result := <-r.reviews.DoChan(string(key[:]), func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reviewTimeout)
		defer cancel()
		if known {
			return r.reviewToken(ctx, token, key)
		}
		return overload.Verify(ctx, func() (User, error) { return r.reviewToken(ctx, token, key) })
	}):
		return result.Val.(User), result.Err
	}
}

func (r *Reviewer) reviewToken(ctx context.Context, token string, key [sha256.Size]byte) (User, error) {
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}
	if err := r.client.Create(ctx, review); err != nil {
		return User{}, unavailable("the token", err)
	}
	if !review.Status.Authenticated {
		r.users.Remove(key)
		return User{}, apierrors.NewUnauthorized("the bearer token is not valid")
	}
	r.users.Add(key, validToken{review.Status.User, time.Now()}, knownTokenTTL)
	return review.Status.User, nil
}

// unavailable is for a review that had no answer. Nothing has been done, so the caller may try again.
func unavailable(subject string, err error) error {
	message := fmt.Sprintf("cannot review %s: %v", subject, err)
	if apierrors.IsTooManyRequests(err) {
		return apierrors.NewTooManyRequests(message, 1)
	}
	return apierrors.NewServiceUnavailable(message)
}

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
