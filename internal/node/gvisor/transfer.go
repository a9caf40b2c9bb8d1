package gvisor

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"paddock.dev/paddock/internal/archive"
)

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
