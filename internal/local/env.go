package local

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Variable is an environment variable that points a client at Paddock.
type Variable struct {
	Name  string
	Value string
}

// Export is a line of POSIX shell that exports the variable.
func (v Variable) Export() string {
	return fmt.Sprintf("export %s='%s'", v.Name, strings.ReplaceAll(v.Value, `'`, `'\''`))
}

// Environment returns the variables that point clients at the Paddock of a data directory.
func Environment(dir string) ([]Variable, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	s, err := readSettings(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf(`no Paddock has been started in %s: run "paddock up", or name another --data-dir`, dir)
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("only root may read the credentials in %s", dir)
	case err != nil:
		return nil, err
	}
	sdks, err := readE2B(dir)
	if err != nil {
		return nil, err
	}
	return append([]Variable{
		{"KUBECONFIG", KubeconfigPath(dir)},
		{"PADDOCK_TOKEN", s.Token},
	}, sdks.variables()...), nil
}

// DefaultDataDir is the data directory to use when none is named.
func DefaultDataDir() string {
	return cmp.Or(os.Getenv("PADDOCK_DATA_DIR"), "/var/lib/paddock")
}

// KubeconfigPath is where a data directory keeps its administrator's kubeconfig.
func KubeconfigPath(dir string) string {
	return filepath.Join(dir, adminKubeconfigFile)
}
