package spawn

import (
	"testing"
	"time"
)

func TestDescribeKills(t *testing.T) {
	const log = `<6>[   0.000000] Starting gVisor...
<3>[   5.000000] Out of memory in session 7: Killed process 9 ("old"): why
<3>[  20.000000] Out of memory in session 7: Killed process 8 ("a\"): b"): it held 300 MiB, and the limit is 256 MiB
<3>[  21.000000] Out of memory in session 70: Killed process 71 ("other"): why
<3>[1022.000000] Out of memory in session 7: Killed process 10 ("next"): why
`
	for _, test := range []struct {
		session int
		since   time.Duration
		want    string
	}{
		{7, 10 * time.Second, `out of memory: process 8 ("a\"): b") was killed: it held 300 MiB, and the limit is 256 MiB (and 1 more killed)`},
		{70, 0, `out of memory: process 71 ("other") was killed: why`},
		{70, time.Minute, ""},
		{8, 0, ""},
	} {
		if got := describeKills([]byte(log), test.session, test.since); got != test.want {
			t.Errorf("session %d since %s: got %q, want %q", test.session, test.since, got, test.want)
		}
	}
}
