package snapshot

import (
	"slices"
	"time"

	paddock "paddock.dev/paddock/api/paddock/v1alpha1"
)

const (
	// keepLatest is how many checkpoints are kept, however close together.
	keepLatest = 30
	// Of the others, one is kept for each recentStep of the last recentPeriod, and one for each olderStep before.
	recentStep, recentPeriod = 10 * time.Minute, 2 * time.Hour
	olderStep                = time.Hour
)

// thin returns which of a sandbox's checkpoints to remove. They are given oldest first, and the last always stays.
func thin(all []*manifest, now time.Time) (remove []*manifest) {
	var kept []*manifest
	for i, m := range all {
		if i == len(all)-1 || isWorthKeeping(m.Checkpoint.Time, all[i+1].Checkpoint.Time, len(all)-i, now) {
			kept = append(kept, m)
		} else {
			remove = append(remove, m)
		}
	}
	if len(kept) == 0 {
		return nil
	}
	// The others may add as much to the last as the sandbox itself can hold.
	seen, last := layerSet{}, kept[len(kept)-1]
	seen.add(last)
	room := last.Checkpoint.LimitBytes
	for _, m := range slices.Backward(kept[:len(kept)-1]) {
		if room -= seen.add(m); room < 0 {
			remove = append(remove, m)
		}
	}
	return remove
}

// isWorthKeeping judges a checkpoint by its time, that of the next one, and its place from the end. Its
// age counts from the next one, since until then it was the sandbox's state.
func isWorthKeeping(taken, next time.Time, place int, now time.Time) bool {
	age, step := now.Sub(next), olderStep
	if age <= recentPeriod {
		step = recentStep
	}
	return age <= paddock.CheckpointRetention && (place <= keepLatest || !taken.Truncate(step).Equal(next.Truncate(step)))
}

// layerSet counts each layer once.
type layerSet map[string]bool

// add returns what a snapshot has that the earlier ones did not.
func (s layerSet) add(m *manifest) int64 {
	added := sum(m.Files)
	for name, size := range m.Layers {
		if !s[name] {
			s[name], added = true, added+size
		}
	}
	return added
}
