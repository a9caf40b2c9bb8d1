package gvisor

import (
	"slices"
	"strings"
	"testing"
)

// runsc restores a snapshot only with the mounts that it was taken with.
func TestNameFilesAreMountedOrWritten(t *testing.T) {
	for name, test := range map[string]struct {
		format           Format
		container        Container
		mounted, written string
	}{
		"a stock build":    {formatStock, Container{}, "/etc/hostname /etc/hosts /etc/resolv.conf", ""},
		"a guarded build":  {formatGuarded, Container{}, "", "hostname hosts resolv.conf"},
		"a read-only root": {formatGuarded, Container{ReadOnlyRoot: true}, "/etc/hostname /etc/hosts /etc/resolv.conf", ""},
		"a volume at /etc": {formatGuarded, Container{Mounts: []Mount{{Destination: "/etc"}}}, "/etc /etc/hostname /etc/hosts /etc/resolv.conf", ""},
		"its own hosts":    {formatGuarded, Container{Mounts: []Mount{{Destination: "/etc/hosts"}}}, "/etc/hosts", "hostname resolv.conf"},
	} {
		spec := (&Spec{Containers: []Container{test.container}}).oci(0, "", "", test.format)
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
