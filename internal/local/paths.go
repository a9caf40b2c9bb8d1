package local

import (
	"cmp"
	"os"
	"path/filepath"
)

// DefaultDataDir is the data directory to use when none is named.
func DefaultDataDir() string {
	return cmp.Or(os.Getenv("PADDOCK_DATA_DIR"), "/var/lib/paddock")
}

// KubeconfigPath is where a data directory keeps its administrator's kubeconfig.
func KubeconfigPath(dir string) string {
	return filepath.Join(dir, adminKubeconfigFile)
}
