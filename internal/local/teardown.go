package local

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	paddocknode "paddock.dev/paddock/internal/node"
	"paddock.dev/paddock/internal/node/network"
)

const (
	tearDownTimeout = 2 * time.Minute
	adoptionNote    = `the next "paddock up" adopts whatever is running`
)

// tearDown ends the remaining Pods and removes their network and mounts from the host, unless that
// would lose a sandbox's memory.
func (m *machine) tearDown(forceCtx context.Context) error {
	// Once these two are gone no sandbox can start or be claimed, so the survey stays true.
	m.processes[server].Stop()
	m.processes[node].Stop()
	if forceCtx.Err() != nil {
		return errors.New("stopped waiting; " + adoptionNote)
	}

	surveying, cancel := context.WithTimeout(forceCtx, tearDownTimeout)
	defer cancel()
	s, err := m.takeSurvey(surveying)
	if err != nil {
		return fmt.Errorf("%w; %s", err, adoptionNote)
	}
	if len(s.live) > 0 {
		names := make([]string, len(s.live))
		for i, sandbox := range s.live {
			names[i] = client.ObjectKeyFromObject(sandbox).String()
		}
		return fmt.Errorf("not paused, so left running: %s; %s", strings.Join(names, ", "), adoptionNote)
	}
	for _, object := range s.spare {
		if err := m.client.Delete(surveying, object, client.GracePeriodSeconds(0)); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("removing pool member %s: %w; %s", client.ObjectKeyFromObject(object), err, adoptionNote)
		}
	}

	// What is left is quick, and should not be interrupted.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(forceCtx), tearDownTimeout)
	defer cancel()
	m.processes[kubeProxy].Stop()
	m.processes[coreDNS].Stop()
	if err := paddocknode.Stop(ctx, m.dir.join(nodeDir)); err != nil {
		return fmt.Errorf("ending the remaining Pods: %w", err)
	}
	if err := network.Teardown(ctx, m.networkConfig()); err != nil {
		return fmt.Errorf("removing the sandboxes' network: %w", err)
	}
	return nil
}
