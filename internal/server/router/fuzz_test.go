package router

import (
	"strings"
	"testing"
)

// FuzzTarget checks that what is accepted is one name in a path, a port, and a timeout that holds.
func FuzzTarget(f *testing.F) {
	for _, timeout := range []string{"", "1.5", "1e-10", "Inf", "NaN", "-1", "1e999"} {
		f.Add("a.b", "team", "8888", timeout)
	}
	f.Add("../a", "a/b", "65536", "")
	f.Fuzz(func(t *testing.T, id, namespace, port, timeout string) {
		to, err := parseTarget(headers(headerID, id, headerNamespace, namespace, headerPort, port, headerTimeout, timeout))
		if err != nil {
			return
		}
		if to.ref.Name != id || id == "" || strings.ContainsAny(id+to.ref.Namespace, "/?#% \r\n") || strings.HasPrefix(id, ".") || to.port == 0 {
			t.Errorf("accepted %+v", to)
		}
		if to.timeout < 0 || to.timeout > maxTimeout || (to.timeout == 0) != (timeout == "") {
			t.Errorf("the timeout %q became %v", timeout, to.timeout)
		}
	})
}
