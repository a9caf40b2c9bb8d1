// Package poll waits in tests. It is apart from testenv, which brings a whole API server's launcher.
package poll

import (
	"testing"
	"time"
)

// Until calls check until it returns nil. After a minute it fails the test with the last error.
func Until(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting: %v", err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}
