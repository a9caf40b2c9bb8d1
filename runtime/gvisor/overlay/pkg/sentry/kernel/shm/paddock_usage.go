package shm

import (
	"gvisor.dev/gvisor/pkg/sentry/kernel/ipc"
	"gvisor.dev/gvisor/pkg/sentry/ktime"
	"gvisor.dev/gvisor/pkg/sentry/pgalloc"
)

// IDsByCreator lists the segments by the ID that their creator has in its own PID namespace.
func (r *Registry) IDsByCreator() map[int32][]ipc.ID {
	ids := map[int32][]ipc.ID{}
	r.reg.Mu.Lock()
	defer r.reg.Mu.Unlock()
	r.reg.ForAllObjects(func(object ipc.Mechanism) {
		segment := object.(*Shm)
		ids[segment.creatorPID] = append(ids[segment.creatorPID], segment.ID())
	})
	return ids
}

// CommittedBytes returns how much of the segment has been touched.
func (s *Shm) CommittedBytes(residency *pgalloc.Residency) int64 { return residency.Bytes(s.fr) }

// ChangeTime is when the segment was made, or last given another owner or mode.
func (s *Shm) ChangeTime() ktime.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.changeTime
}
