package testenv

import (
	"context"
	"testing"

	"github.com/go-logr/logr/testr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"paddock.dev/paddock/internal/kube/kubemanager"
)

// RunControllers runs controllers on the test's namespace, with the server's settings and rights,
// until the test ends or stop is called.
func (e *Env) RunControllers(t testing.TB, setups ...func(manager.Manager) error) (stop func()) {
	t.Helper()
	mgr, err := kubemanager.New(e.ServerConfig(t), manager.Options{
		Cache:      cache.Options{DefaultNamespaces: map[string]cache.Config{e.Namespace: {}}},
		Controller: config.Controller{SkipNameValidation: new(true), Logger: testr.NewWithInterface(t, testr.Options{})},
	})
	Must(t, err)
	for _, setup := range setups {
		Must(t, setup(mgr))
	}
	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := mgr.Start(ctx); err != nil {
			t.Errorf("running controllers: %v", err)
		}
	}()
	stop = func() {
		cancel()
		<-stopped
	}
	t.Cleanup(stop)
	return stop
}
