package e2b

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"paddock.dev/paddock/internal/server/e2b/api"
	"paddock.dev/paddock/internal/server/e2b/egress"
	"paddock.dev/paddock/internal/server/httpjson"
)

func TestEachInputIsTakenAtItsLimitAndRefusedPastIt(t *testing.T) {
	text := func(n int) string { return strings.Repeat("a", n) }
	second := func(_ any, err error) error { return err }
	for name, tc := range map[string]struct {
		limit int
		try   func(n int) error
	}{
		"body": {1 << 20, func(n int) error {
			r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(`"`+text(n-2)+`"`))
			r.ContentLength = -1
			return httpjson.Decode(httptest.NewRecorder(), r, new(string))
		}},
		"metadata": {64 << 10, func(n int) error {
			return (&createRequest{Metadata: map[string]string{"k": text(n - len(`{"k":""}`))}}).check()
		}},
		"variable":     {128<<10 - 2, func(n int) error { return (&createRequest{Env: map[string]string{"K": text(n - 1)}}).check() }},
		"host":         {253, func(n int) error { return (&createRequest{Network: network{Host: text(n)}}).check() }},
		"timeout":      {365 * 86400, func(n int) error { return second(timeoutOf(new(int64(n)), time.Minute)) }},
		"page":         {1000, func(n int) error { return second(readPaging(url.Values{"limit": {strconv.Itoa(n)}})) }},
		"egress rules": {100, func(n int) error { return second(egress.Rules{Deny: slices.Repeat([]string{"192.0.2.1"}, n)}.Egress()) }},
	} {
		if at, past := tc.try(tc.limit), tc.try(tc.limit+1); at != nil || past == nil || api.ErrorOf(past).Code/100 != 4 {
			t.Errorf("%s: got %v at the limit, and %v past it", name, at, past)
		}
	}
}

func TestBusyFullAndOverQuota(t *testing.T) {
	full := &apierrors.StatusError{ErrStatus: metav1.Status{Code: http.StatusConflict, Details: &metav1.StatusDetails{
		Causes: []metav1.StatusCause{{Type: corev1.PodReasonUnschedulable}},
	}}}
	for err, want := range map[error]string{
		apierrors.NewTooManyRequests("busy", 1): "429 1",
		full:                                    "503 1",
		apierrors.NewForbidden(corev1.Resource("pods"), "a", nil): "403 ",
	} {
		w := httptest.NewRecorder()
		api.WriteError(w, err)
		if got := strconv.Itoa(w.Code) + " " + w.Header().Get("Retry-After"); got != want {
			t.Errorf("%v: got %q, want %q", err, got, want)
		}
	}
}
