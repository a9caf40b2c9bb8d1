package keys

import (
	"encoding/hex"
	"strings"
	"testing"
)

// FuzzNamespaceOf checks that a key leads only to the namespace that it ends in, and never to all.
func FuzzNamespaceOf(f *testing.F) {
	random := prefix + strings.Repeat("ab", randomBytes)
	for _, seed := range []string{"", prefix, random, random + "7465616D", random + "2e2e", random + "746"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, key string) {
		namespace, ok := namespaceOf(key)
		if ok && (namespace == "" || strings.ContainsAny(namespace, "/.") || strings.ToLower(key[len(random):]) != hex.EncodeToString([]byte(namespace))) {
			t.Errorf("it leads to %q", namespace)
		}
	})
}
