package process

import (
	"testing"
	"testing/synctest"
	"time"

	"paddock.dev/paddock/internal/agent/gen/processpb"
)

func TestStalledFollowerHoldsTheProcessButNotOtherFollowers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b broadcast
		stalled := b.join()
		first, second := &processpb.ProcessEvent{}, &processpb.ProcessEvent{}
		go func() {
			b.publish(first)
			b.publish(second)
		}()
		time.Sleep(time.Hour)
		if err := missedEnd(t.Context(), stalled); err != nil {
			t.Fatalf("a lone follower was dropped: %v", err)
		}
		if got := <-b.join().events; got != second {
			t.Error("the new follower did not get the next event")
		}
		if missedEnd(t.Context(), stalled) == nil {
			t.Error("the stalled follower would get an ordinary end")
		}
	})
}
