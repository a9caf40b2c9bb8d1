package server

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

func TestTracker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pod := types.NamespacedName{Name: "lasting"}
		track := &tracker{runs: func(p types.NamespacedName) bool { return p == pod }, started: time.Now(), pods: map[types.NamespacedName]*record{}}
		aMinuteLater := func(when string, want time.Duration) {
			time.Sleep(time.Minute)
			if got := track.idle(pod); got != want {
				t.Errorf("%s: idle for %s, want %s", when, got, want)
			}
		}
		aMinuteLater("never used", time.Minute)
		first, second := track.begin(pod), track.begin(pod)
		first()
		aMinuteLater("one use of two has ended", 0)
		second()
		aMinuteLater("both have ended", time.Minute)
		for i := range 1000 {
			track.begin(types.NamespacedName{Name: fmt.Sprint(i)})()
		}
		aMinuteLater("others have come and gone", 2*time.Minute)
		if len(track.pods) > 3 {
			t.Errorf("%d records are kept for one Pod", len(track.pods))
		}
	})
}
