package pods

import (
	"net/http"
	"net/http/httptest"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

func TestOnlyTheWatchSaysThatAPodHadGone(t *testing.T) {
	for name, tc := range map[string]struct {
		answer     int
		gone, done bool
	}{
		"it is deleted":                 {http.StatusOK, false, true},
		"someone else has deleted it":   {http.StatusNotFound, true, true},
		"a namesake has replaced it":    {http.StatusConflict, true, true},
		"the API server has just begun": {http.StatusNotFound, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(tc.answer) }))
			defer server.Close()
			pod := &corev1.Pod{Namespace: "n", Name: "p", UID: "u"}
			w := newWorker(&Node{Dir: t.TempDir(), API: kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL})}, pod)
			if tc.gone {
				w.forget()
			}
			if err := w.deleteObject(t.Context(), pod); tc.done && err != nil || !tc.done && !apierrors.IsNotFound(err) {
				t.Errorf("got %v, and want it done: %t", err, tc.done)
			}
		})
	}
}
