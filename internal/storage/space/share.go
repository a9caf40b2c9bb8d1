package space

import (
	"fmt"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// shareFactor is how many times what is left above the Reserve a namespace may hold. However
	// many are greedy, that leaves room for the others, and one alone can use 8/9 of the disk.
	shareFactor = 8

	// allowanceDivisor gives the part of the free space by which a sandbox may still grow once its
	// namespace is past its share, so that those which write little run on.
	allowanceDivisor = 64
)

// Holding is something on the disk that a namespace answers for.
type Holding struct {
	// ID is the same in all reports of the same bytes.
	ID        string
	Namespace string
	// Writer is a Pod that can make it grow, or "".
	Writer types.UID
	// Bytes includes Unwritten, which is on its way to the disk and not yet missing from what is free.
	Bytes, Unwritten int64
}

// usage is the sum of a namespace's holdings.
type usage struct{ bytes, unwritten int64 }

func tally(holdings []Holding) map[string]usage {
	largest := map[string]Holding{}
	for _, h := range holdings {
		if h.Bytes >= largest[h.ID].Bytes {
			largest[h.ID] = h
		}
	}
	sums := map[string]usage{}
	for _, h := range largest {
		sum := sums[h.Namespace]
		sums[h.Namespace] = usage{sum.bytes + h.Bytes, sum.unwritten + h.Unwritten}
	}
	return sums
}

func (u usage) exceedsShare(free int64) bool {
	return u.bytes > shareFactor*(free-u.unwritten-Reserve)
}

// admits says why a namespace may not write need bytes more, or returns nil.
func (u usage) admits(free, need int64) error {
	if err := fits(free, need); err != nil {
		return err
	}
	if u.bytes += need; u.exceedsShare(free - need) {
		return fmt.Errorf("%w: with %s more, the namespace would hold %s of the node's disk, which is past its share",
			unix.ENOSPC, mebibytes(need), mebibytes(u.bytes))
	}
	return nil
}

// sizes holds, for each Pod, what it had when its namespace was last within its share.
type sizes map[types.UID]int64

// decide returns the Pods that must stop writing, and the sizes to pass next time.
func decide(free int64, holdings []Holding, sums map[string]usage, before sizes) (stall map[types.UID]bool, after sizes) {
	now, over := sizes{}, map[types.UID]bool{}
	for _, h := range holdings {
		if h.Writer != "" {
			now[h.Writer] += h.Bytes
			over[h.Writer] = sums[h.Namespace].exceedsShare(free)
		}
	}
	stall, after = map[types.UID]bool{}, sizes{}
	for pod, size := range now {
		after[pod] = size
		if was, seen := before[pod]; seen && over[pod] {
			after[pod] = min(was, size)
			if size-was > free/allowanceDivisor {
				stall[pod] = true
			}
		}
	}
	return stall, after
}
