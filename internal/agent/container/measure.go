package container

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"connectrpc.com/connect"

	"paddock.dev/paddock/internal/agent/gen/agentv1"
	"paddock.dev/paddock/internal/fsutil"
)

// Measure reports the container's size as its processes see it.
func (*Service) Measure(context.Context, *connect.Request[agentv1.MeasureRequest]) (*connect.Response[agentv1.MeasureResponse], error) {
	disk, diskErr := fsutil.Statfs("/")
	meminfo, err := os.ReadFile("/proc/meminfo")
	if err := errors.Join(err, diskErr); err != nil {
		return nil, err
	}
	memory := map[string]int64{}
	for line := range strings.Lines(string(meminfo)) {
		var name string
		var kibibytes int64
		if _, err := fmt.Sscan(line, &name, &kibibytes); err == nil {
			memory[name] = kibibytes << 10
		}
	}
	return connect.NewResponse(&agentv1.MeasureResponse{
		Cpus: uint32(runtime.NumCPU()), MemoryBytes: memory["MemTotal:"], CacheBytes: memory["Cached:"],
		DiskBytes: disk.Size(), DiskUsedBytes: disk.Used(),
	}), nil
}
