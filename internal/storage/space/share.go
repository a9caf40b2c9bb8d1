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

// sizes holds what each writer's holdings had when their namespace was last within its share. They
// are kept apart because one can be reported later than another, which is no growth.
type sizes map[written]int64

type written struct {
	by types.UID
	id string
}

// decide returns the Pods that must stop writing, and the sizes to pass next time.
func decide(free int64, holdings []Holding, sums map[string]usage, before sizes) (stall map[types.UID]bool, after sizes) {
	stall, after = map[types.UID]bool{}, sizes{}
	grown := map[types.UID]int64{}
	for _, h := range holdings {
		if h.Writer == "" {
			continue
		}
		key := written{h.Writer, h.ID}
		after[key] = h.Bytes
		if was, seen := before[key]; seen && h.Bytes > was && sums[h.Namespace].exceedsShare(free) {
			after[key] = was
			if grown[h.Writer] += h.Bytes - was; grown[h.Writer] > free/allowanceDivisor {
				stall[h.Writer] = true
			}
		}
	}
	return stall, after
}
