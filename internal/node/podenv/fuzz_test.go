package podenv

import (
	"strings"
	"testing"
)

// FuzzExpand checks that escaped text stays text, and that a value is never expanded in its turn.
func FuzzExpand(f *testing.F) {
	f.Add("$(A)$$(A)$(X$(A))$(", "$(A)$$")
	f.Fuzz(func(t *testing.T, text, value string) {
		got, err := Expand(strings.ReplaceAll(text, "$", "$$")+"$(A)", []string{"A=" + value})
		if err != nil || got != text+value {
			t.Errorf("got %q and %v", got, err)
		}
	})
}
