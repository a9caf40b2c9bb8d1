package sdk

import "testing"

// TestConsole drives the web console in Chromium. It is here to share this package's Paddock.
func TestConsole(t *testing.T) {
	paddock.AddNodesForTest(t, 2) // To move between.
	runNode(t, "../../console/test/console.test.ts")
}
