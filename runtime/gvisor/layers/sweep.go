package layers

// A program that writes everywhere, such as a garbage collector, would spend its time on faults and
// copies. This file guesses its next writes, as readahead does reads.

const (
	// wholeRegionAfter is how many separate writes make the rest of their region writable too.
	wholeRegionAfter = 4

	// sweepRegions is how far a guess reaches. One region in so many must show the writes itself.
	sweepRegions = 8
)

// guess counts a write to blocks of a locked region, and returns those that are likely to be written soon.
func (t *Table) guess(r *region, written bits) bits {
	if written&r.protected() == 0 {
		return 0
	}
	r.writes++
	if r.writes < wholeRegionAfter && (r.start/regionSize%sweepRegions == 0 || !t.isBesideSweep(r)) {
		return 0
	}
	r.swept.Store(true)
	return allBits
}

func (t *Table) isBesideSweep(r *region) bool {
	return r.start > 0 && t.region(r.start-regionSize).swept.Load() || t.region(r.start+regionSize).swept.Load()
}
