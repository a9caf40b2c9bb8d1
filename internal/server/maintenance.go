package server

import (
	"net/http"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"paddock.dev/paddock/internal/maintenance"
)

// addMaintenance adds its controllers to mgr, and returns door with the eviction webhook before it.
func addMaintenance(mgr manager.Manager, direct client.Client, cfg Config, door http.Handler) (http.Handler, error) {
	if !cfg.Maintenance {
		return door, nil
	}
	if err := maintenance.Setup(mgr); err != nil || cfg.WebhookAddress == "" {
		return door, err
	}
	webhook, err := maintenance.NewWebhook(direct, cfg.WebhookAddress, cfg.TLSCA)
	if err != nil {
		return nil, err
	}
	return webhook.Before(door), mgr.Add(webhook)
}
