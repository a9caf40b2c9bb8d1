package gvisor

import (
	"testing"

	"paddock.dev/paddock/internal/node/runtime"
)

func TestCgroupBytes(t *testing.T) {
	const mib = 1 << 20
	for name, test := range map[string]struct {
		format      Format
		inUse, want int64
	}{
		"a kernel that enforces the limit": {formatGuarded, 100, 2*304 + 1024},
		"one that does not":                {formatStock, 100, 304},
		"garbage from a capture":           {formatStock, 500, 548},
	} {
		if got := cgroupBytes(runtime.Limits{MemoryBytes: 256 * mib}, test.format, test.inUse*mib) / mib; got != test.want {
			t.Errorf("%s: got %d MiB, want %d", name, got, test.want)
		}
	}
}
