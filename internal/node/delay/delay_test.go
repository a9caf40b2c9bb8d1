package delay

import (
	"context"
	"testing"
	"time"
)

func TestBackoff(t *testing.T) {
	for failures, want := range map[int]time.Duration{0: 0, 1: time.Second, 3: 4 * time.Second, 7: time.Minute, 1000: time.Minute} {
		if got := Backoff(failures, time.Minute); got != want {
			t.Errorf("after %d failures: got %s, want %s", failures, got, want)
		}
	}
}

func TestSleepSaysWhetherToGoOn(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if !Sleep(t.Context(), time.Nanosecond) || Sleep(ended, 0) || Sleep(ended, time.Hour) {
		t.Error("it must be true just while the context lasts")
	}
}
