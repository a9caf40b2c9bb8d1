package cli

import (
	"fmt"
	"log/slog"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// becomeDaemon sends structured logs to stderr, and returns the credentials of --kubeconfig or else
// of the Pod. A daemon never picks up a user's.
func (p *program) becomeDaemon() (*rest.Config, error) {
	logger := logr.FromSlogHandler(slog.NewTextHandler(p.ErrOut, nil))
	log.SetLogger(logger)
	klog.SetLogger(logger)
	config, err := clientcmd.BuildConfigFromFlags("", p.kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("loading the kubeconfig: %w", err)
	}
	return config, nil
}
