package objects

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

func TestOverlapKeepsWhatOrderMeans(t *testing.T) {
	kinds := rapid.SampledFrom([]string{"ConfigMap", "Service", "Pod", "ResourceQuota"})
	rapid.Check(t, func(rt *rapid.T) {
		var text strings.Builder
		for i, kind := range rapid.SliceOfN(kinds, shortText+1, 60).Draw(rt, "kinds") {
			fmt.Fprintf(&text, "---\n{apiVersion: v1, kind: %s, metadata: {name: n%d}}\n", kind, i%25)
		}
		all, err := Parse(strings.NewReader(text.String()), "default")
		if err != nil {
			rt.Fatal(err)
		}
		delays := rapid.SliceOfN(rapid.IntRange(1, 9), len(all), len(all)).Draw(rt, "delays")
		bad := rapid.IntRange(0, len(all)).Draw(rt, "bad")
		position := map[Object]int{}
		for i, obj := range all {
			position[obj] = i
		}
		var (
			written sync.Map
			early   sync.Map
		)
		write := func(obj Object) error {
			i := position[obj]
			for _, before := range all[:i] {
				if _, done := written.Load(before); !done && needs(obj, before) {
					early.Store(i, nil)
				}
			}
			time.Sleep(time.Duration(delays[i]))
			if i == bad {
				return errors.New("refused")
			}
			written.Store(obj, nil)
			return nil
		}
		synctest.Test(t, func(*testing.T) {
			for _, step := range steps(all) {
				if err = writeInParallel(step, write); err != nil {
					break
				}
			}
		})
		if (err != nil) != (bad < len(all)) {
			rt.Fatalf("got %v", err)
		}
		for i := range early.Range {
			rt.Fatalf("object %d went before one that it needs", i)
		}
		for i, obj := range all[:bad] {
			if _, done := written.Load(obj); !done {
				rt.Fatalf("object %d precedes the failure, and was not written", i)
			}
		}
	})
}

func needs(obj, before Object) bool {
	if obj.GetKind() == before.GetKind() {
		return obj.GetName() == before.GetName()
	}
	return obj.GetKind() == "Pod" || obj.GetKind() == "ResourceQuota" || before.GetKind() == "ResourceQuota"
}
