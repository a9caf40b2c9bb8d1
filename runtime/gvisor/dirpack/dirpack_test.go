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
			b.Add(&entries[i], 0)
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

func TestAListingAndItsHeapBytesAddUpToItsObjects(t *testing.T) {
	var inner, outer Builder
	inner.Add(&Entry{Name: "empty"}, 500)
	inner.Add(&Entry{Name: "sparse", Extents: make([]Extent, 3)}, 700)
	outer.Add(&Entry{Name: "directory", Children: inner.Listing()}, 300)
	if listing := outer.Listing(); listing.HeapBytes+int64(len(listing.Data)) != 1500 {
		t.Errorf("got %d bytes more than the listing's %d, want 1500 in all", listing.HeapBytes, len(listing.Data))
	}
}
