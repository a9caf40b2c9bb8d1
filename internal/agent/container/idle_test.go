package container

import (
	"strings"
	"testing"
)

func TestIsIdle(t *testing.T) {
	for argv, want := range map[string]bool{
		"sleep,infinity":                      true,
		"/bin/sleep,inf":                      true,
		"tail,-f,/dev/null":                   true,
		"/bin/sh,-c,sleep infinity":           true,
		"bash,-c,exec tail -f /dev/null\n":    true,
		"":                                    false,
		"sleep":                               false,
		"sleep,3600":                          false,
		"tail,-f,/var/log/app":                false,
		"sh,-c,setup; sleep infinity":         false,
		"sh,-c,sleep infinity & exec program": false,
		"bash,-lc,sleep infinity":             false,
		"tini,--,sleep,infinity":              false,
	} {
		if got := isIdle(strings.FieldsFunc(argv, func(r rune) bool { return r == ',' })); got != want {
			t.Errorf("isIdle(%q) = %v", argv, got)
		}
	}
}
