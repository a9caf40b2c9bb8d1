package layers

import "testing"

func TestWhatAWriteCopies(t *testing.T) {
	s := filledSandbox(t)
	s.capture(true, func() {})
	s.trim(func() {})
	for _, step := range []struct {
		why                    string
		region, writes, copied uint64
	}{
		{"a few writes copy their own blocks", 1, wholeRegionAfter - 1, wholeRegionAfter - 1},
		{"one more copies the region", 1, wholeRegionAfter, 16},
		{"the first write copies the region beside that", 0, 1, 16},
		{"but not one that must show the writes itself", 2, 1, 1},
		{"nor the one beyond it", 3, 1, 1},
	} {
		for i := range step.writes {
			s.write(step.region*regionSize+i*blockSize, []byte{1})
		}
		if copied := (^s.table.region(fileStart + step.region*regionSize).protected()).count(); copied != int(step.copied) {
			t.Errorf("%s: %d blocks were copied, want %d", step.why, copied, step.copied)
		}
	}
	s.checkAll()
}
