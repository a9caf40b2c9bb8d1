package gvisor

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"paddock.dev/paddock/internal/archive"
	"paddock.dev/paddock/internal/fsutil"
)

const (
	runscProgram = "runsc"
	agentProgram = "paddock-agent"
)

// Format tells builds apart that the node has to drive differently.
type Format int

const (
	// formatStock is gVisor with none of Paddock's changes.
	formatStock Format = 1
	// formatGuarded enforces its own memory limit, and keeps the name files in the root filesystem.
	formatGuarded Format = 2
	// formatLayered saves its pages in layers, and maps them from there.
	formatLayered Format = 3
)

// Builds keeps a copy of each build of gVisor and the agent, named by its contents. Only the build
// that took a snapshot can restore it, so an upgrade adds a build and replaces none.
type Builds struct {
	dir     string
	formats sync.Map // of the builds that have a file named format
	current string
}

func openBuilds(dir, source string) (*Builds, error) {
	for _, program := range []string{runscProgram, agentProgram} {
		if _, err := os.Stat(filepath.Join(source, program)); err != nil {
			return nil, fmt.Errorf("finding %s: %w", program, err)
		}
	}
	id, err := digestTree(os.DirFS(source))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", source, err)
	}
	b := &Builds{dir: dir, current: id}
	if !b.Has(id) {
		if err := copyTree(source, b.path(id)); err != nil {
			return nil, fmt.Errorf("keeping a copy of %s: %w", source, err)
		}
	}
	return b, nil
}

// CurrentBuild implements runtime.Runtime.
func (b *Builds) CurrentBuild() string { return b.current }

// Has reports whether the build is on this machine.
func (b *Builds) Has(id string) bool {
	_, err := os.Stat(filepath.Join(b.path(id), runscProgram))
	return err == nil
}

// Format returns a build's format, which is in a file of that name unless it is the first.
func (b *Builds) Format(id string) Format {
	if known, ok := b.formats.Load(id); ok {
		return known.(Format)
	}
	format := formatStock
	if text, err := os.ReadFile(filepath.Join(b.path(id), "format")); err == nil {
		_, _ = fmt.Sscan(string(text), &format) // The build's digest covers it.
		b.formats.Store(id, format)
	}
	return format
}

// Collect removes the earlier builds that keep does not ask for.
func (b *Builds) Collect(keep func(id string) bool) error {
	entries, err := os.ReadDir(b.dir)
	for _, entry := range entries {
		if id := entry.Name(); id != b.current && !keep(id) {
			err = errors.Join(err, os.RemoveAll(b.path(id)))
		}
	}
	return err
}

func (b *Builds) path(id string) string { return filepath.Join(b.dir, id) }

func digestTree(tree fs.FS) (string, error) {
	hash := sha256.New()
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file, err := tree.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		_, _ = io.WriteString(hash, name+"\x00")
		_, err = io.Copy(hash, file)
		return err
	})
	return hex.EncodeToString(hash.Sum(nil)[:8]), err
}

// copyTree makes target appear whole and durable, or not at all.
func copyTree(source, target string) error {
	partial := target + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	if err := os.CopyFS(partial, os.DirFS(source)); err != nil {
		return err
	}
	err := filepath.WalkDir(partial, func(path string, _ fs.DirEntry, err error) error {
		// Whatever the umask, any user in a sandbox must be able to run the agent.
		return errors.Join(err, unix.Chmod(path, 0o755), fsutil.Sync(path))
	})
	if err != nil {
		return err
	}
	return fsutil.Rename(partial, target)
}

// Export writes a build as a tar archive.
func (b *Builds) Export(id string, w io.Writer) error { return archive.Pack(w, b.path(id)) }

// Import adds a build that another machine exported, if its contents have that name. Imports of one
// build must not overlap.
func (b *Builds) Import(id string, r io.Reader) error {
	staging, err := os.MkdirTemp(b.dir, "import")
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	tree := filepath.Join(staging, "build")
	if err := archive.Unpack(r, tree); err != nil {
		return err
	}
	err = filepath.WalkDir(tree, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !entry.Type().IsRegular() {
			return errors.New("it holds a link")
		}
		return err
	})
	if err != nil {
		return err
	}
	if got, err := digestTree(os.DirFS(tree)); err != nil {
		return err
	} else if got != id {
		return fmt.Errorf("it arrived with the digest %s", got)
	}
	return copyTree(tree, b.path(id))
}
