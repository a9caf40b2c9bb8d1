package local

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"paddock.dev/paddock/internal/dataformat"
	"paddock.dev/paddock/internal/fsutil"
	paddocknode "paddock.dev/paddock/internal/node"
)

// What a data directory holds. The control plane runs in it and is given these names as they are,
// so that neither the length of its path nor any character in it matters.
const (
	formatFile          = dataformat.File
	settingsFile        = "settings.json"
	adminKubeconfigFile = "kubeconfig"
	configDir           = "config"
	etcdDir             = "etcd"
	imagesDir           = "images"
	logsDir             = "logs"
	nodeDir             = "node"
	pkiDir              = "pki"
)

// dataDir is a data directory that this process alone may use, until it closes lock.
type dataDir struct {
	path string
	lock *os.File
}

// lockDataDir makes a directory if need be, and locks it. It writes nothing inside.
func lockDataDir(path string) (*dataDir, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("making the data directory: %w", err)
	}
	return openDataDir(path)
}

var errInUse = errors.New(`another "paddock up" is using`)

// openDataDir locks a directory that exists, if it may be used.
func openDataDir(path string) (_ *dataDir, err error) {
	if path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return nil, err
	}
	if err := paddocknode.CheckDataDir(path); err != nil {
		return nil, err
	}
	lock, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			lock.Close()
		}
	}()

	err = retryWhileBusy(unix.EWOULDBLOCK, func() error { return unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB) })
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, fmt.Errorf("%w %s", errInUse, path)
	} else if err != nil {
		return nil, fmt.Errorf("locking %s: %w", path, err)
	}

	names, err := lock.Readdirnames(0)
	if err != nil {
		return nil, err
	}
	format, err := os.ReadFile(filepath.Join(path, formatFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := checkFormat(names, string(format)); err != nil {
		return nil, fmt.Errorf("refusing to use %s: %w", path, err)
	}
	return &dataDir{path: path, lock: lock}, nil
}

// checkFormat decides whether a directory with these entries and this format file may be used.
func checkFormat(names []string, format string) error {
	if format == "" {
		// A new file system has lost+found, and a crash may leave a draft of the format file.
		foreign := func(name string) bool { return name != "lost+found" && name != formatFile+fsutil.DraftSuffix }
		if slices.ContainsFunc(names, foreign) {
			return errors.New("it is not empty, and not a Paddock data directory")
		}
		return nil
	}
	return dataformat.Check(format)
}

// prepare closes the directory to other users, marks it with this release's format, and makes its
// subdirectories. The mark comes before any migration, so an older release never reads migrated objects.
func (d *dataDir) prepare() error {
	if err := d.lock.Chmod(0o700); err != nil {
		return err
	}
	if err := dataformat.Claim(d.path); err != nil {
		return err
	}
	for _, name := range []string{configDir, etcdDir, imagesDir, logsDir, nodeDir, pkiDir} {
		if err := os.MkdirAll(d.join(name), 0o700); err != nil {
			return err
		}
	}
	return nil
}

func (d *dataDir) join(names ...string) string {
	return filepath.Join(d.path, filepath.Join(names...))
}

// write is for files that every start rewrites.
func (d *dataDir) write(name string, data []byte) error {
	return os.WriteFile(d.join(name), data, 0o600)
}

// keep is for files that must be whole after a crash.
func (d *dataDir) keep(name string, data []byte) error {
	return fsutil.WriteFile(d.join(name), data)
}
