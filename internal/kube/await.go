package kube

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	// outagePatience is how long a daemon that starts in an outage waits, before it leaves the rest to its supervisor.
	outagePatience = time.Minute
	outageRetry    = 250 * time.Millisecond
)

// AwaitAPIServer returns once the API server answers discovery, without which no manager can be made.
// One that has only just started forbids everything, so only wrong credentials end the wait early.
func AwaitAPIServer(ctx context.Context, cfg *rest.Config) error {
	client, err := discovery.NewDiscoveryClientForConfig(unthrottled(cfg))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, outagePatience)
	defer cancel()
	for first := true; ; first = false {
		err := client.RESTClient().Get().AbsPath("/api").Do(ctx).Error()
		if err == nil || apierrors.IsUnauthorized(err) {
			return err
		}
		if first {
			log.FromContext(ctx).Info("Waiting for the API server", "err", err)
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for the API server: %w", err)
		case <-time.After(outageRetry):
		}
	}
}
