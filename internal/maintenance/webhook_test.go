package maintenance_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/maintenance"
	"paddock.dev/paddock/internal/testenv"
)

func TestWebhookAnswersOnlyAtThePathThatItRegisters(t *testing.T) {
	env := testenv.New(t)
	c, err := kube.NewClient(env.ServerConfig(t))
	testenv.Must(t, err)
	if _, err := maintenance.NewWebhook(c, "no-port", ""); err == nil {
		t.Error("it took an address with no port")
	}
	webhook, err := maintenance.NewWebhook(c, "paddock-server.paddock-system.svc:443", "")
	testenv.Must(t, err)
	stop := env.RunControllers(t, func(mgr manager.Manager) error { return mgr.Add(webhook) })

	var configuration admissionv1.ValidatingWebhookConfiguration
	testenv.Eventually(t, func() error {
		if testenv.Must(t, c.Get(t.Context(), client.ObjectKey{Name: "paddock-evictions"}, &configuration)); len(configuration.Webhooks) == 0 {
			return errors.New("it is not registered")
		}
		return nil
	})
	service := configuration.Webhooks[0].ClientConfig.Service
	stop()
	configuration.Webhooks = nil // Nothing serves it, and other tests evict.
	testenv.Must(t, c.Update(t.Context(), &configuration))
	if service == nil || service.Name != "paddock-server" || service.Namespace != "paddock-system" {
		t.Fatalf("it names the Service %+v", service)
	}

	for path, want := range map[string]int{*service.Path: http.StatusOK, "/paddock/evictions/other": http.StatusNotFound} {
		answer := httptest.NewRecorder()
		if webhook.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, path, strings.NewReader("{}"))); answer.Code != want {
			t.Errorf("%s answered %d, want %d", path, answer.Code, want)
		}
	}
}
