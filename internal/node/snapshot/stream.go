package snapshot

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"paddock.dev/paddock/internal/node/layer"
	"paddock.dev/paddock/internal/storage/space"
)

// Between nodes and in a bucket, a snapshot is a tar archive: the manifest, the files in the order
// of their names, and then their checksums, which come last so that they can be computed on the way.
// Its layers are sent apart, each as it is, and only where they are missing.

// maxDocumentBytes bounds the manifest and the checksums, which are read into memory.
const maxDocumentBytes = 1 << 20

func (m *manifest) names() []string { return slices.Sorted(maps.Keys(m.Files)) }

// send writes the snapshot. It fails before the end if a file no longer has its checksum.
func (f *files) send(w io.Writer) error {
	archive, known, sums := tar.NewWriter(w), f.known(), map[string]uint32{}
	var err error
	if sums[manifestFile], err = sendDocument(archive, manifestFile, f.manifest); err != nil {
		return err
	}
	for _, name := range f.names() {
		err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: f.Files[name]})
		if err != nil {
			return err
		}
		if sums[name], err = f.read(name, archive); err != nil {
			return err
		}
		if want, ok := known[name]; ok && want.CRC != sums[name] {
			return fmt.Errorf("its file %s has been altered", name)
		}
	}
	_, err = sendDocument(archive, checksumsFile, sums)
	return errors.Join(err, archive.Close())
}

func sendDocument(archive *tar.Writer, name string, document any) (crc uint32, err error) {
	text, err := json.Marshal(document)
	if err != nil {
		return 0, err
	}
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(text))}); err != nil {
		return 0, err
	}
	_, err = archive.Write(text)
	return checksumOf(text), err
}

// receive replaces dir with the snapshot that r holds, if that arrives whole. It commits nothing.
// obtainLayer puts a layer at a path.
func receive(r io.Reader, dir string, obtainLayer func(path string, size int64) error) (*files, error) {
	staging := dir + partialSuffix
	if err := errors.Join(os.RemoveAll(staging), os.Mkdir(staging, 0o700)); err != nil {
		return nil, err
	}
	defer os.RemoveAll(staging)

	archive, f := tar.NewReader(space.Reader(staging, r)), &files{dir: dir, checksums: map[string]checksum{}, trusted: time.Now()}
	var text json.RawMessage
	crc, err := receiveDocument(archive, manifestFile, &text)
	if err != nil {
		return nil, err
	}
	found := map[string]uint32{manifestFile: crc}
	if f.manifest, err = parseManifest(text); err != nil {
		return nil, err
	}
	if err := errors.Join(f.checkNames(), space.Check(staging, sum(f.Files))); err != nil {
		return nil, err
	}
	for _, name := range f.names() {
		if f.checksums[name], err = receiveFile(archive, filepath.Join(staging, name), f.Files[name]); err != nil {
			return nil, err
		}
		found[name] = f.checksums[name].CRC
	}
	if err := compareChecksums(archive, found); err != nil {
		return nil, err
	}
	for name, size := range f.Layers {
		if err := obtainLayer(filepath.Join(staging, name), size); err != nil {
			return nil, err
		}
	}
	if err := os.RemoveAll(dir); err != nil {
		return nil, err
	}
	return f, os.Rename(staging, dir)
}

func compareChecksums(archive *tar.Reader, found map[string]uint32) error {
	var sent map[string]uint32
	if _, err := receiveDocument(archive, checksumsFile, &sent); err != nil {
		return err
	}
	for name, got := range found {
		if want, ok := sent[name]; !ok || got != want {
			return fmt.Errorf("its file %s arrived damaged: its checksum is %08x and should be %08x", name, got, want)
		}
	}
	if _, err := archive.Next(); !errors.Is(err, io.EOF) {
		return errors.Join(errors.New("its archive does not end after its checksums"), err)
	}
	return nil
}

// checkNames keeps another machine's manifest from naming any path but those of a snapshot.
func (m *manifest) checkNames() error {
	plain := regexp.MustCompile(`^\w+(\.img|\.pb)?$`)
	for _, name := range append(m.names(), m.Build) {
		if !plain.MatchString(name) {
			return fmt.Errorf("its manifest has the name %q", name)
		}
	}
	for name := range m.Layers {
		if !layer.IsName(name) {
			return fmt.Errorf("its manifest has the layer %q", name)
		}
	}
	return nil
}

func receiveDocument(archive *tar.Reader, name string, document any) (crc uint32, err error) {
	if _, err := next(archive, name); err != nil {
		return 0, err
	}
	text, err := io.ReadAll(io.LimitReader(archive, maxDocumentBytes))
	if err = errors.Join(err, json.Unmarshal(text, document)); err != nil {
		return 0, fmt.Errorf("its file %s arrived damaged: %w", name, err)
	}
	return checksumOf(text), nil
}

func receiveFile(archive *tar.Reader, path string, size int64) (c checksum, err error) {
	header, err := next(archive, filepath.Base(path))
	if err != nil {
		return c, err
	}
	if header.Size != size {
		return c, fmt.Errorf("its file %s has %d bytes and should have %d", header.Name, header.Size, size)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return c, err
	}
	c.CRC, err = copyChecked(file, archive)
	if err = errors.Join(err, file.Close()); err != nil {
		return c, fmt.Errorf("receiving its file %s: %w", header.Name, err)
	}
	c.Stamp, err = stampOf(path)
	return c, err
}

func next(archive *tar.Reader, name string) (*tar.Header, error) {
	header, err := archive.Next()
	if err != nil {
		return nil, fmt.Errorf("receiving its file %s: %w", name, err)
	}
	if header.Name != name {
		return nil, fmt.Errorf("its archive has %q in place of %s", header.Name, name)
	}
	return header, nil
}
