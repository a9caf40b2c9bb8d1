package client

import (
	"testing"
	"time"
)

func TestParseCheckpoint(t *testing.T) {
	now := time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"ck-b7xq2m9d": "ck-b7xq2m9d", "5m": "11:55:00", "0": "12:00:00", "1h30m": "10:30:00", "2027-01-02T10:00:00+01:00": "09:00:00",
		"": "", "-5m": "", "5": "", "ck-short": "", "ck-../../xy": "", "golden": "", "2027-01-02": "",
	} {
		got := ""
		if selector := parseCheckpoint(text, now); selector != nil && selector.Time != nil {
			got = selector.Time.UTC().Format(time.TimeOnly)
		} else if selector != nil {
			got = selector.ID
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
