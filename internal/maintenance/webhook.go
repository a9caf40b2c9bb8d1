package maintenance

import (
	"context"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"paddock.dev/paddock/deploy"
	"paddock.dev/paddock/internal/kube"
	"paddock.dev/paddock/internal/maintenance/drain"
)

const (
	// configurationName is that of the ValidatingWebhookConfiguration, which is installed empty.
	configurationName = "paddock-evictions"
	// WebhookPath begins the path that the API server is told to call.
	WebhookPath = "/paddock/evictions/"

	// refresh is how soon a renewed CA or a replaced configuration is noticed.
	refresh = time.Minute
)

// Webhook serves the reviews of evictions, and keeps the API server sending them.
//
// The API server presents no credentials to a webhook. So the path ends in the configuration's UID,
// which every replica can learn, and no tenant can.
type Webhook struct {
	client  client.Client
	host    string
	port    int32
	caFile  string
	reviews http.Handler
	path    atomic.Pointer[string]
}

// NewWebhook returns a Webhook that the API server reaches at address, which is HOST:PORT or
// SERVICE.NAMESPACE.svc:PORT, and trusts by the authority in caFile. c must not read from a cache.
func NewWebhook(c client.Client, address, caFile string) (*Webhook, error) {
	w := &Webhook{client: c, caFile: caFile, reviews: &admission.Webhook{Handler: drain.Evictions{Client: c}}}
	host, port, err := net.SplitHostPort(address)
	number, portErr := strconv.ParseUint(port, 10, 16)
	if err != nil || portErr != nil || host == "" {
		return nil, fmt.Errorf("the address of the eviction webhook, %q, is not HOST:PORT", address)
	}
	w.host, w.port = host, int32(number)
	_, err = w.authority()
	return w, err
}

func (w *Webhook) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	if path := w.path.Load(); path == nil || subtle.ConstantTimeCompare([]byte(r.URL.Path), []byte(*path)) != 1 {
		http.NotFound(rw, r)
		return
	}
	w.reviews.ServeHTTP(rw, r)
}

// NeedLeaderElection is false, since every replica answers reviews.
func (*Webhook) NeedLeaderElection() bool { return false }

// Start keeps the registration up to date until ctx ends. It then stays, so that no sandbox is
// evicted while the server is down.
func (w *Webhook) Start(ctx context.Context) error {
	logAndRetry := func(err error) bool {
		if ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot register the eviction webhook")
		}
		return true
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		_ = kube.Retry(ctx, wait.Backoff{Duration: time.Second}, logAndRetry, w.register) // It fails only when ctx ends.
	}, refresh)
	return nil
}

func (w *Webhook) register(ctx context.Context) error {
	var configuration admissionv1.ValidatingWebhookConfiguration
	if err := w.client.Get(ctx, client.ObjectKey{Name: configurationName}, &configuration); err != nil {
		return err
	}
	authority, err := w.authority()
	if err != nil {
		return err
	}
	path := WebhookPath + string(configuration.UID)
	w.path.Store(&path)
	configuration.Webhooks = []admissionv1.ValidatingWebhook{evictionWebhook(w.endpoint(path, authority))}
	return w.client.Update(ctx, &configuration) // The API server stores nothing if nothing has changed.
}

// authority is empty if there is no file, and the API server then trusts its system's roots.
func (w *Webhook) authority() ([]byte, error) {
	if w.caFile == "" {
		return nil, nil
	}
	return os.ReadFile(w.caFile)
}

// endpoint names a Service as such, since an API server seldom uses the cluster's DNS.
func (w *Webhook) endpoint(path string, authority []byte) admissionv1.WebhookClientConfig {
	if labels := strings.Split(w.host, "."); len(labels) == 3 && labels[2] == "svc" {
		return admissionv1.WebhookClientConfig{CABundle: authority, Service: &admissionv1.ServiceReference{
			Name: labels[0], Namespace: labels[1], Port: &w.port, Path: &path,
		}}
	}
	return admissionv1.WebhookClientConfig{CABundle: authority, URL: new("https://" + net.JoinHostPort(w.host, fmt.Sprint(w.port)) + path)}
}

func evictionWebhook(endpoint admissionv1.WebhookClientConfig) admissionv1.ValidatingWebhook {
	return admissionv1.ValidatingWebhook{
		Name:         "evictions.paddock.dev",
		ClientConfig: endpoint,
		Rules: []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Create},
			APIGroups:  []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods/eviction"},
		}},
		// The cluster's own Pods and Paddock's can be evicted while the server is down.
		NamespaceSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{
			Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: []string{metav1.NamespaceSystem, deploy.Namespace},
		}}},
		FailurePolicy:           new(admissionv1.Fail),
		SideEffects:             new(admissionv1.SideEffectClassNoneOnDryRun),
		AdmissionReviewVersions: []string{"v1"},
	}
}
