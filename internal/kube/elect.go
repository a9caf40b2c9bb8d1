package kube

import "sigs.k8s.io/controller-runtime/pkg/manager"

// Elect returns opts for one of several replicas, of which only the holder of a Lease runs
// controllers. It hands the Lease on as it stops, so the program must end when its manager has.
func Elect(lease, namespace string, opts manager.Options) manager.Options {
	opts.LeaderElection, opts.LeaderElectionReleaseOnCancel = true, true
	opts.LeaderElectionID, opts.LeaderElectionNamespace = lease, namespace
	return opts
}
