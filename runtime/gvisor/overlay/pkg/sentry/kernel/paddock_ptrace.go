package kernel

import (
	"context"

	"gvisor.dev/gvisor/pkg/state"
)

// A task that a seccomp filter has stopped for its tracer, as under `strace --seccomp-bpf`, is in a
// state that upstream has not marked as savable.

// StateTypeName implements state.Type.
func (*runSyscallAfterPtraceEventSeccomp) StateTypeName() string {
	return "pkg/sentry/kernel.runSyscallAfterPtraceEventSeccomp"
}

// StateFields implements state.Type.
func (*runSyscallAfterPtraceEventSeccomp) StateFields() []string { return nil }

// StateSave implements state.SaverLoader.
func (*runSyscallAfterPtraceEventSeccomp) StateSave(state.Sink) {}

// StateLoad implements state.SaverLoader.
func (*runSyscallAfterPtraceEventSeccomp) StateLoad(context.Context, state.Source) {}

func init() { state.Register((*runSyscallAfterPtraceEventSeccomp)(nil)) }
