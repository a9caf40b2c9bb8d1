package container

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"connectrpc.com/connect"
	"golang.org/x/sys/unix"

	"paddock.dev/paddock/internal/agent/gen/agentv1"
)

// Measure reports the container's size as its processes see it.
func (*Service) Measure(context.Context, *connect.Request[agentv1.MeasureRequest]) (*connect.Response[agentv1.MeasureResponse], error) {
	var disk unix.Statfs_t
	meminfo, err := os.ReadFile("/proc/meminfo")
	if err := errors.Join(err, unix.Statfs("/", &disk)); err != nil {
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
		DiskBytes: int64(disk.Blocks) * disk.Bsize, DiskUsedBytes: int64(disk.Blocks-disk.Bfree) * disk.Bsize,
	}), nil
}
