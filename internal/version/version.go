// Package version tells which build of Paddock is running.
package version

import "runtime/debug"

// stamped is set by -ldflags "-X paddock.dev/paddock/internal/version.stamped=v1.2.3".
var stamped string

// String returns the version stamped at link time, or else the one that the go command recorded.
func String() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "v0.0.0-dev"
}
