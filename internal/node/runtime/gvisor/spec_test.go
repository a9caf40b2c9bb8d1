package gvisor

import (
	"slices"
	"strings"
	"testing"

	"paddock.dev/paddock/internal/node/runtime"
)

// runsc restores a snapshot only with the mounts that it was taken with.
func TestNameFilesAreMountedOrWritten(t *testing.T) {
	for name, test := range map[string]struct {
		format           Format
		container        runtime.Container
		mounted, written string
	}{
		"a stock build":    {formatStock, runtime.Container{}, "/etc/hostname /etc/hosts /etc/resolv.conf", ""},
		"a guarded build":  {formatGuarded, runtime.Container{}, "", "hostname hosts resolv.conf"},
		"a read-only root": {formatGuarded, runtime.Container{ReadOnlyRoot: true}, "/etc/hostname /etc/hosts /etc/resolv.conf", ""},
		"a volume at /etc": {formatGuarded, runtime.Container{Mounts: []runtime.Mount{{Destination: "/etc"}}}, "/etc /etc/hostname /etc/hosts /etc/resolv.conf", ""},
		"its own hosts":    {formatGuarded, runtime.Container{Mounts: []runtime.Mount{{Destination: "/etc/hosts"}}}, "/etc/hosts", "hostname resolv.conf"},
	} {
		spec := sandboxSpec{&runtime.Spec{Containers: []runtime.Container{test.container}}}.oci(0, "", "", test.format)
		var mounted, written []string
		for _, m := range spec.Mounts {
			if strings.HasPrefix(m.Destination, "/etc") {
				mounted = append(mounted, m.Destination)
			}
		}
		for key := range spec.Annotations {
			if file, ok := strings.CutPrefix(key, nameFileAnnotation); ok {
				written = append(written, file)
			}
		}
		if slices.Sort(written); strings.Join(mounted, " ") != test.mounted || strings.Join(written, " ") != test.written {
			t.Errorf("%s: %q are mounted and %q written", name, mounted, written)
		}
	}
}
