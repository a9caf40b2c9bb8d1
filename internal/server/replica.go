package server

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"paddock.dev/paddock/deploy"
	"paddock.dev/paddock/internal/kube/kubemanager"
)

// newManager returns a manager whose caches and indexes every replica has, and whose controllers
// only the leader runs. The channel is closed once those caches have synced.
func newManager(cfg Config) (manager.Manager, <-chan struct{}, error) {
	var opts manager.Options
	if cfg.LeaderElect {
		opts = kubemanager.Elect(deploy.ServerAccount, deploy.Namespace, opts)
	}
	mgr, err := kubemanager.New(cfg.Kube, opts)
	if err != nil {
		return nil, nil, err
	}
	synced := make(everyReplica)
	return mgr, synced, mgr.Add(synced)
}

// everyReplica is closed when the manager starts what needs no leader.
type everyReplica chan struct{}

// Start implements manager.Runnable.
func (started everyReplica) Start(context.Context) error {
	close(started)
	return nil
}

// NeedLeaderElection implements manager.LeaderElectionRunnable.
func (everyReplica) NeedLeaderElection() bool { return false }
