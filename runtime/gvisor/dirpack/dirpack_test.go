package dirpack

import (
	"math/rand"
	"reflect"
	"slices"
	"testing"
	"testing/quick"
)

func TestEntriesComeBackAsTheyWereAdded(t *testing.T) {
	roundTrip := func(entries []Entry) bool {
		var b Builder
		for i := range entries {
			b.Add(&entries[i])
		}
		var got []Entry
		for e := range b.Listing().Entries() {
			copied := *e
			copied.Extents = append([]Extent{}, e.Extents...)
			got = append(got, copied)
		}
		return slices.EqualFunc(got, entries, func(a, b Entry) bool { return reflect.DeepEqual(a, b) })
	}
	if err := quick.Check(roundTrip, &quick.Config{Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}

func TestHeapBytesCoverAllThatIsBelow(t *testing.T) {
	var inner, outer Builder
	inner.Add(&Entry{Name: "empty"})
	inner.Add(&Entry{Name: "sparse", Extents: make([]Extent, 3)})
	outer.Add(&Entry{Name: "directory", Children: inner.Listing()})
	if got, want := outer.Listing().HeapBytes, int64(3*entryBytes+3*extentBytes); got != want {
		t.Errorf("got %d bytes, want %d", got, want)
	}
}
