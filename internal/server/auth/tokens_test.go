package auth

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"paddock.dev/paddock/internal/overload"
)

// slowReviews takes a second over each TokenReview.
type slowReviews struct {
	client.Writer
	asked   atomic.Int32
	revoked bool
	err     error
}

func (s *slowReviews) Create(_ context.Context, obj client.Object, _ ...client.CreateOption) error {
	s.asked.Add(1)
	time.Sleep(time.Second)
	obj.(*authenticationv1.TokenReview).Status.Authenticated = !s.revoked
	return s.err
}

func TestABurstCostsOneReviewAndRevocationHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := &slowReviews{}
		r := New(api)
		var burst sync.WaitGroup
		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		_, _ = r.Authenticate(impatient, "token") // The review that it begins outlasts it.
		for range 500 {
			burst.Go(func() {
				if _, err := r.Authenticate(t.Context(), "token"); err != nil {
					t.Error(err)
				}
			})
		}
		burst.Wait()
		time.Sleep(cacheTTL)
		err := r.Charge(&http.Request{Header: http.Header{"Authorization": {"Bearer token"}}})
		if err != nil || api.asked.Load() != 1 {
			t.Errorf("%d reviews, and %v", api.asked.Load(), err)
		}
		api.revoked = true
		if _, err := r.Authenticate(t.Context(), "token"); !apierrors.IsUnauthorized(err) {
			t.Errorf("a revoked token gets %v", err)
		}
	})
}

func TestAReviewWithNoAnswerInvitesAnotherTry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for cause, is := range map[error]func(error) bool{
			apierrors.NewTooManyRequests("busy", 1): apierrors.IsTooManyRequests,
			errors.New("connection refused"):        apierrors.IsServiceUnavailable,
		} {
			if _, err := New(&slowReviews{err: cause}).Authenticate(t.Context(), "token"); !is(err) {
				t.Errorf("%v became %v", cause, err)
			}
		}
	})
}

func TestOnlyAValidTokenIsAdmitted(t *testing.T) {
	limits := overload.Defaults()
	limits.Calls, limits.Streams = 0, 0 // So whoever asks for a place is refused.
	for _, tc := range []struct {
		token, upgrade string
		valid          bool
	}{{"", "", false}, {"", "websocket", false}, {"wrong", "websocket", false}, {"right", "", true}} {
		synctest.Test(t, func(t *testing.T) {
			server := overload.New(limits).Server(t.Context(), http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
				if err := New(&slowReviews{revoked: !tc.valid}).Charge(req); (err != nil) != tc.valid {
					t.Errorf("%+v: got %v", tc, err)
				}
			}))
			req := httptest.NewRequestWithContext(server.ConnContext(t.Context(), nil), http.MethodGet, "/", nil)
			req.Header = http.Header{"Authorization": {"Bearer " + tc.token}, "Upgrade": {tc.upgrade}}
			server.Handler.ServeHTTP(httptest.NewRecorder(), req)
		})
	}
}
