package spawn

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// executable finds the file that spec runs, on its own PATH and from its own directory. It checks
// the directory too, since a failed fork does not say which of the two was missing.
func executable(spec Spec) (string, error) {
	if len(spec.Argv) == 0 || spec.Argv[0] == "" {
		return "", errors.New("no command was given")
	}
	if _, err := os.Stat(spec.Dir + "/."); err != nil {
		return "", fmt.Errorf("working directory %q: %w", spec.Dir, errors.Unwrap(err))
	}
	name := spec.Argv[0]
	if strings.Contains(name, "/") {
		path := within(spec.Dir, name)
		if err := checkExecutable(path); err != nil {
			return "", fmt.Errorf("cannot start %q: %w", name, err)
		}
		return path, nil
	}
	for _, dir := range filepath.SplitList(spec.Env["PATH"]) {
		if path := within(spec.Dir, filepath.Join(dir, name)); checkExecutable(path) == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("cannot start %q: executable file not found in $PATH", name)
}

func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}

func checkExecutable(path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return errors.Unwrap(err)
	case info.IsDir():
		return syscall.EISDIR
	case info.Mode()&0o111 == 0:
		return fs.ErrPermission
	}
	return nil
}
