package boot

import (
	"errors"
	"strconv"
	"time"

	"gvisor.dev/gvisor/pkg/sentry/usage"

	"paddock.dev/paddock/runtime/gvisor/oom"
)

// memoryLimitAnnotation is the limit that the user set, in bytes. The cgroup that the sandbox
// starts in allows that and a little for the kernel.
const memoryLimitAnnotation = "dev.paddock.memory-limit"

var errNoGuard = errors.New("the sandbox has no memory guard")

func (l *Loader) guardMemory() {
	if limit, err := strconv.ParseInt(l.root.spec.Annotations[memoryLimitAnnotation], 10, 64); err == nil {
		l.k.GuardMemory(int64(usage.MaximumTotalMemoryBytes), limit)
	}
}

// StallMemory is the control call for oom.Guard.StallFor.
func (*containerManager) StallMemory(duration *time.Duration, _ *struct{}) error {
	if oom.Current() == nil {
		return errNoGuard
	}
	oom.Current().StallFor(*duration)
	return nil
}

// KillLargest is the control call for oom.Guard.KillLargest.
func (*containerManager) KillLargest(candidates *oom.Candidates, _ *struct{}) error {
	if oom.Current() == nil {
		return errNoGuard
	}
	return oom.Current().KillLargest(*candidates)
}
