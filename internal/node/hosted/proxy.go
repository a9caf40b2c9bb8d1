package hosted

import (
	"context"
	"fmt"
	"os"
	"os/exec"

	"paddock.dev/paddock/internal/node/network"
)

// runProxy runs kube-proxy in the node's router. The host's own would translate a Service's address
// only after policy had judged it, and would hide the sender from the receiver.
func (cfg *Config) runProxy(ctx context.Context) error {
	program, err := libexec("kube-proxy")
	if err != nil {
		return err
	}
	router, err := network.Setup(ctx, cfg.Node.Network())
	if err != nil {
		return err
	}
	defer router.Close()
	proxy := exec.CommandContext(ctx, program, network.ProxyArgs(cfg.HostName, router.Gateway())...)
	proxy.Stderr = os.Stderr
	if err := router.Do(proxy.Start); err != nil {
		return fmt.Errorf("starting kube-proxy: %w", err)
	}
	return fmt.Errorf("kube-proxy ended: %w", proxy.Wait())
}
