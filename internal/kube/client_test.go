package kube_test

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"paddock.dev/paddock/internal/kube"
)

func TestAwaitAPIServer(t *testing.T) {
	const hangUp = 0
	for name, tc := range map[string]struct {
		replies []int
		wantErr bool
	}{
		"up":                {[]int{http.StatusOK}, false},
		"coming back":       {[]int{hangUp, http.StatusForbidden, http.StatusOK}, false},
		"wrong credentials": {[]int{http.StatusUnauthorized}, true},
	} {
		var asked atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			reply := tc.replies[asked.Add(1)-1]
			if reply == hangUp {
				panic(http.ErrAbortHandler)
			}
			w.WriteHeader(reply)
		}))
		err := kube.AwaitAPIServer(t.Context(), &rest.Config{Host: server.URL})
		if server.Close(); (err != nil) != tc.wantErr || int(asked.Load()) != len(tc.replies) {
			t.Errorf("%s: got %v after %d requests", name, err, asked.Load())
		}
	}
}
