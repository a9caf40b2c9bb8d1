package cli

import (
	"strings"
	"testing"
	"time"
)

func TestProgress(t *testing.T) {
	for width, want := range map[int]string{
		0: "pulled 20%\npulled 40%\n",
		9: "|waiting|pulled 2|pulled 3|pulled 4|",
	} {
		var got strings.Builder
		var now time.Time
		p := progress{w: &got, width: width, now: func() time.Time { return now }}
		for _, message := range []string{"waiting", "pulled 20%", "pulled 30%", "pulled\n40%"} {
			now = now.Add(quietPeriod / 2)
			p.show(message)
		}
		p.clear()
		if got := strings.ReplaceAll(got.String(), clearLine, "|"); got != want {
			t.Errorf("at width %d: got %q, want %q", width, got, want)
		}
	}
}
