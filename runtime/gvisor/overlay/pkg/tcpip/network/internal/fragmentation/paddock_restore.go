package fragmentation

import "gvisor.dev/gvisor/pkg/tcpip"

// ensureJobLocked replaces the job that drops old fragments, which is loaded without its lock and
// its function. That waits for the first fragment, because the clock stands still during a load.
func (f *Fragmentation) ensureJobLocked() {
	if f.hasJob {
		return
	}
	f.hasJob = true
	f.releaseJob = tcpip.NewJob(f.clock, &f.mu, f.releaseReassemblersLocked)
	f.releaseReassemblersLocked()
}
