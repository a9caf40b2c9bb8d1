package layers

// A program that writes everywhere, such as a garbage collector, would spend its time on faults and
// copies. This file guesses its next writes, as readahead does reads.

const (
	// wholeRegionAfter is how many separate writes make the rest of their region writable too.
	wholeRegionAfter = 4

	// sweepRegions is how far a guess reaches. One region in so many must show the writes itself.
	sweepRegions = 8
)

// isSweep counts a write to a protected block of a locked region, and reports whether to make all of
// the region writable.
func (t *Table) isSweep(r *region) bool {
	r.writes++
	step := t.sweepStep(r)
	if r.writes < wholeRegionAfter && (step == 0 || r.start/regionSize%sweepRegions == 0) {
		return false
	}
	r.swept.Store(true)
	return true
}

// sweepStep is the way on from a region whose neighbour has been swept, or 0 if neither has.
func (t *Table) sweepStep(r *region) int64 {
	for _, step := range []int64{regionSize, -regionSize} {
		if from := int64(r.start) - step; from >= 0 && t.region(uint64(from)).swept.Load() {
			return step
		}
	}
	return 0
}
