package main

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"paddock.dev/paddock/deploy"
	"paddock.dev/paddock/test/cluster"
	"paddock.dev/paddock/test/harness"
)

// peer is kubernetes-sigs/agent-sandbox, with its default settings, on a kubelet and runc.
const peer = "agent-sandbox"

// measurePeer runs this program again, as servePeer, since the peer's cluster has namespaces of its own.
func measurePeer(ctx context.Context, rounds int) (r kubernetesResults, err error) {
	self, err := os.Executable()
	if err != nil {
		return r, err
	}
	child := exec.CommandContext(ctx, self, "-peer", "-rounds", strconv.Itoa(rounds))
	child.Stderr = os.Stderr
	child.Cancel = func() error { return child.Process.Signal(syscall.SIGTERM) }
	output, err := child.Output()
	if err != nil {
		return r, err
	}
	return r, json.Unmarshal(output, &r)
}

func servePeer(ctx context.Context, rounds int) error {
	c, err := cluster.Enter()
	if err != nil {
		return err
	}
	bin, err := harness.FindBin()
	if err != nil {
		return err
	}
	if err := deploy.Apply(ctx, c.Config); err != nil {
		return err
	}
	if err := c.Start(peer, filepath.Join(bin, "tools", "agent-sandbox-controller"), "--extensions", "--leader-elect=false"); err != nil {
		return err
	}
	results, err := (&tenant{ctx: ctx, client: c.Client, image: cluster.Image}).measure(rounds)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(results)
}
