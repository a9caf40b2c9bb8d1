package build

import (
	"slices"
	"strings"
	"testing"
)

func TestEachInputIsTakenAtItsLimitAndRefusedPastIt(t *testing.T) {
	announce := func(req createRequest) error {
		_, _, err := req.parse("team")
		return err
	}
	for limit, try := range map[int]func(n int) error{
		63:      func(n int) error { return announce(createRequest{Name: strings.Repeat("a", n)}) },
		32:      func(n int) error { return announce(createRequest{Name: "a", Tags: slices.Repeat([]string{"v"}, n)}) },
		1024:    func(n int) error { return announce(createRequest{Name: "a", CPUCount: int64(n)}) },
		4 << 20: func(n int) error { return announce(createRequest{Name: "a", MemoryMB: int64(n)}) },
		500: func(n int) error {
			return (&recipe{FromImage: "debian", Steps: slices.Repeat([]step{{Type: "RUN", Args: []string{"true"}}}, n)}).normalise()
		},
		128 << 10: func(n int) error {
			_, err := expandAll(map[string]string{"A": strings.Repeat("a", n-1), "B": "b"}, "$A", "$B")
			return err
		},
	} {
		if at, past := try(limit), try(limit+1); at != nil || past == nil {
			t.Errorf("got %v at the limit of %d, and %v past it", at, limit, past)
		}
	}
}
