package local

import (
	"context"
	"io/fs"
	"os"

	"paddock.dev/paddock/internal/dataformat"
	"paddock.dev/paddock/internal/node/image"
)

// imageArchives lists the base image's archive, and those that the user has added.
func (m *machine) imageArchives() ([]string, error) {
	archives := []string{m.install.libexec(baseImageFile)}
	names, err := fs.Glob(os.DirFS(m.dir.join(imagesDir)), "*.tar")
	for _, name := range names {
		archives = append(archives, m.dir.join(imagesDir, name))
	}
	return archives, err
}

// unpackImages does the slow part of the node's start, which need not wait for an API server.
func (m *machine) unpackImages(ctx context.Context) error {
	if err := dataformat.Claim(m.dir.join(nodeDir)); err != nil {
		return err
	}
	store, err := image.Open(m.dir.join(nodeDir, "images"))
	if err != nil {
		return err
	}
	for _, archive := range m.images {
		if _, err := store.Import(ctx, archive); err != nil {
			return err
		}
	}
	return nil
}
