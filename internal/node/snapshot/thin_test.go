package snapshot

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"paddock.dev/paddock/internal/bucket"
)

var midnight = time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)

// takeEvery returns what is left of so many checkpoints, each of which replaces one of two layers of 10 bytes.
func takeEvery(interval time.Duration, count int, limit int64) (kept []*manifest) {
	for i := range count {
		m := &manifest{Checkpoint: &Checkpoint{Time: midnight.Add(time.Duration(i) * interval), LimitBytes: limit}}
		m.Layers = map[string]int64{"base": 10, fmt.Sprint(i): 10}
		kept = append(kept, m)
		remove := thin(kept, m.Checkpoint.Time)
		kept = slices.DeleteFunc(kept, func(m *manifest) bool { return slices.Contains(remove, m) })
	}
	return kept
}

func TestThinningKeepsTheStatedSpacing(t *testing.T) {
	for _, interval := range []time.Duration{55 * time.Second, time.Minute, 7 * time.Minute} {
		kept := takeEvery(interval, int(30*time.Hour/interval), 1<<40)
		now := kept[len(kept)-1].Checkpoint.Time
		if age := now.Sub(kept[0].Checkpoint.Time); len(kept) > 30+13+25 || age < 23*time.Hour || age > 26*time.Hour {
			t.Errorf("every %s: %d are kept, and the oldest is from %s ago", interval, len(kept), age)
		}
		for i, m := range kept[1:] {
			allowed := time.Hour + interval
			if len(kept)-i <= 30 {
				allowed = interval
			} else if now.Sub(kept[i].Checkpoint.Time) < 2*time.Hour {
				allowed = 10*time.Minute + interval
			}
			if gap := m.Checkpoint.Time.Sub(kept[i].Checkpoint.Time); gap > allowed {
				t.Errorf("every %s: there is a gap of %s, %s ago", interval, gap, now.Sub(m.Checkpoint.Time))
			}
		}
	}
}

func TestThinningBoundsTheDiskAndSparesTheNewest(t *testing.T) {
	for limit, want := range map[int64]int{0: 1, 9: 1, 10: 2, 55: 6} {
		kept := takeEvery(time.Minute, 20, limit)
		if len(kept) != want || !kept[0].Checkpoint.Time.Equal(midnight.Add(time.Duration(20-want)*time.Minute)) {
			t.Errorf("with %d bytes, %d are kept from %s on, and not the last %d", limit, len(kept), kept[0].Checkpoint.Time, want)
		}
	}
	kept := takeEvery(time.Minute, 3, 1<<40)
	if removed := thin(kept, midnight.AddDate(1, 0, 0)); !slices.Equal(removed, kept[:2]) {
		t.Errorf("a year later, %d of 3 are removed", len(removed))
	}
}

func TestLineage(t *testing.T) {
	var all []Saved
	for i, pod := range []types.UID{"a", "a", "b", "b", "c"} {
		all = append(all, Saved{ID: fmt.Sprint(i), Pod: pod})
	}
	for _, test := range []struct {
		pod          types.UID
		fromSnapshot bool
		want         string
	}{{"b", false, "32"}, {"b", true, "3210"}, {"a", true, "10"}, {"new", true, ""}} {
		got := ""
		for _, c := range Lineage(all, test.pod, test.fromSnapshot) {
			got += c.ID
		}
		if got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestOutdatedUploads(t *testing.T) {
	at := func(pod types.UID, micros int64) bucket.Checkpoint {
		return bucket.Checkpoint{Pod: pod, Micros: micros}
	}
	earlier := []bucket.Upload{
		{Checkpoint: at("successor", 60), Complete: true},
		{Checkpoint: at("own", 50)},
		{Checkpoint: at("own", 40)},
		{Checkpoint: at("own", 30), Complete: true},
		{Checkpoint: at("own", 20), Complete: true},
		{Checkpoint: at("predecessor", 10), Complete: true},
	}
	want := []bucket.Checkpoint{at("own", 40), at("own", 20), at("predecessor", 10)}
	if got := outdatedUploads(earlier, at("own", 50), time.UnixMicro(20)); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
