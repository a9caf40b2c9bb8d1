package hosted

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"paddock.dev/paddock/internal/node"
	"paddock.dev/paddock/internal/node/network"
)

// leaveCgroup takes the daemon out of its container's cgroup in the unified hierarchy of a host with
// cgroups v1. That limits nothing, but runsc leaves sandboxes in it, and it must end with the container.
func leaveCgroup() error {
	procs, err := os.OpenFile("/sys/fs/cgroup/unified/cgroup.procs", os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	_, err = procs.WriteString("0")
	return errors.Join(err, procs.Close())
}

// forgetOtherCIDR ends the sandboxes of a Node that was deleted, if its successor has other addresses.
func forgetOtherCIDR(ctx context.Context, cfg node.Config) error {
	record := filepath.Join(cfg.DataDir, "pod-cidr")
	if was, _ := os.ReadFile(record); len(was) > 0 && string(was) != cfg.PodCIDR.String() {
		if err := node.Leave(ctx, cfg.DataDir); err != nil {
			return err
		}
	}
	return os.WriteFile(record, []byte(cfg.PodCIDR.String()), 0o600)
}

// Remove takes all that a node has left off its host, whose daemon has stopped for good.
func Remove(ctx context.Context, dataDir string) error {
	if err := node.Leave(ctx, dataDir); err != nil {
		return err
	}
	return os.RemoveAll(dataDir)
}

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
