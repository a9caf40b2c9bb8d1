package space

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"paddock.dev/paddock/internal/testenv"
)

const mib = 1 << 20

func TestDecide(t *testing.T) {
	files := func(namespace string, pod types.UID, size int64) Holding {
		return Holding{ID: string(pod), Namespace: namespace, Writer: pod, Bytes: size * mib}
	}
	claim := func(pod types.UID, size, unwritten int64) Holding {
		return Holding{ID: "claim", Namespace: "a", Writer: pod, Bytes: size * mib, Unwritten: unwritten * mib}
	}
	snapshot := Holding{ID: "snapshot", Namespace: "a", Bytes: 900 * mib}
	for name, tc := range map[string]struct {
		spareMiB int64
		holdings []Holding
		want     []types.UID
	}{
		"within its share":            {100, []Holding{files("a", "p", 800)}, nil},
		"past its share":              {100, []Holding{files("a", "p", 801), files("b", "q", 700)}, []types.UID{"p"}},
		"one that writes little":      {100, []Holding{files("a", "p", 900), files("a", "q", 1)}, []types.UID{"p"}},
		"many small ones add up":      {100, []Holding{files("a", "p", 500), files("a", "q", 500)}, []types.UID{"p", "q"}},
		"snapshots count":             {100, []Holding{files("a", "p", 50), snapshot}, []types.UID{"p"}},
		"one that has just started":   {100, []Holding{files("a", "new", 900)}, nil},
		"a shared claim counts once":  {100, []Holding{claim("p", 500, 0), claim("q", 500, 0)}, nil},
		"unwritten data is its owner": {100, []Holding{claim("p", 500, 90), files("b", "q", 500)}, []types.UID{"p"}},
		"files and a claim add up":    {100, []Holding{files("a", "p", 3), claim("p", 3, 0), snapshot}, []types.UID{"p"}},
		"in the reserve":              {-1, []Holding{files("a", "p", 5), files("b", "q", 1)}, []types.UID{"p"}},
	} {
		before := sizes{{"p", "p"}: 0, {"q", "q"}: 0, {"p", "claim"}: 0, {"q", "claim"}: 0}
		stall, _ := decide(Reserve+tc.spareMiB*mib, tc.holdings, tally(tc.holdings), before)
		if got := slices.Sorted(maps.Keys(stall)); !slices.Equal(got, tc.want) {
			t.Errorf("%s: stalled %q, want %q", name, got, tc.want)
		}
	}
}

// A daemon that starts finds a sandbox before its claims, and misses those whenever they are busy.
func TestAClaimThatIsReportedLateIsNoGrowth(t *testing.T) {
	files := Holding{ID: "p", Namespace: "a", Writer: "p", Bytes: 900 * mib}
	claim := Holding{ID: "claim", Namespace: "a", Writer: "p", Bytes: 500 * mib}
	var before sizes
	for look, holdings := range [][]Holding{{files}, {files, claim}, {files}, {files, claim}, {files, claim}} {
		var stall map[types.UID]bool
		if stall, before = decide(Reserve+100*mib, holdings, tally(holdings), before); len(stall) > 0 {
			t.Fatalf("look %d stalled a Pod that writes nothing", look)
		}
	}
}

func TestGreedyWritersLeaveRoomForAModestOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		free := rapid.Int64Range(8<<30, 64<<30).Draw(t, "free")
		holdings := []Holding{{ID: "modest", Namespace: "modest", Writer: "modest"}}
		for _, pod := range []string{"p", "q", "r", "s"}[:rapid.IntRange(1, 4).Draw(t, "writers")] {
			holdings = append(holdings, Holding{ID: pod, Namespace: rapid.SampledFrom([]string{"a", "b"}).Draw(t, "namespace"), Writer: types.UID(pod)})
		}
		step := rapid.Int64Range(8*mib, 32*mib).Draw(t, "step")
		var stall map[types.UID]bool
		for before := (sizes{}); len(stall) < len(holdings)-1; {
			for i := range holdings[1:] {
				if h := &holdings[i+1]; !stall[h.Writer] {
					h.Bytes, free = h.Bytes+step, free-step
				}
			}
			if stall, before = decide(free, holdings, tally(holdings), before); free < Reserve {
				t.Fatalf("the reserve was reached: %+v", holdings)
			}
		}
		if err := tally(holdings)["modest"].admits(free, 64*mib); err != nil {
			t.Fatal(err)
		}
	})
}

func TestAReaderStopsAtTheReserve(t *testing.T) {
	dir := testenv.SmallDisk(t, Reserve+4*mib)
	file, err := os.Create(filepath.Join(dir, "file"))
	testenv.Must(t, err)
	defer file.Close()
	if n, err := io.Copy(file, Reader(dir, bytes.NewReader(make([]byte, 8*mib)))); !errors.Is(err, unix.ENOSPC) || n < 4*mib || n > 5*mib {
		t.Errorf("copied %d bytes: %v", n, err)
	}
}

func TestAPromiseWaitsForOthersAndFailsOnlyAlone(t *testing.T) {
	dir := testenv.SmallDisk(t, Reserve+100*mib)
	g := NewGuard(dir)
	done, err := g.Reserve(t.Context(), dir, "a", 60*mib)
	testenv.Must(t, err)
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := g.Reserve(impatient, dir, "b", 60*mib); !errors.Is(err, context.Canceled) {
		t.Errorf("beside another promise: %v", err)
	}
	go done()
	done, err = g.Reserve(t.Context(), dir, "b", 60*mib)
	testenv.Must(t, err)
	done()
	for _, need := range []int64{95 * mib, 101 * mib} { // Past the share, and past the reserve.
		if _, err := g.Reserve(t.Context(), dir, "a", need); !errors.Is(err, unix.ENOSPC) {
			t.Errorf("%d bytes: %v", need, err)
		}
	}
}
