package transform

import (
	"errors"
	"flag"
	"testing"
)

// TestMain fixes the seed, unless the command line gives another.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "300")); err != nil {
		panic(err)
	}
	m.Run()
}
