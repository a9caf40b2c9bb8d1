package image

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/compress/zstd"
	"github.com/klauspost/pgzip"
	"github.com/opencontainers/umoci/oci/layer"

	"paddock.dev/paddock/internal/fsutil"
	"paddock.dev/paddock/internal/storage/space"
)

// A budget is what an image may still unpack to, over all its layers.
type budget struct{ bytes, files int64 }

var (
	defaultLimits = budget{bytes: 64 << 30, files: 4_000_000}
	errOverLimits = fmt.Errorf("%w: the limit is %d GiB and %d files, unpacked", ErrTooLarge, defaultLimits.bytes>>30, defaultLimits.files)
)

func (b *budget) spend(size int64) error {
	if size > b.bytes || b.files == 0 {
		return errOverLimits
	}
	b.bytes -= max(size, 0)
	b.files--
	return nil
}

// install unpacks an image, makes it durable and only then publishes it.
func (s *Store) install(ctx context.Context, cfg *config, layers []blob) error {
	if kind := cfg.RootFS.Type; kind != "layers" && kind != "" {
		return fmt.Errorf("configuration is %w: its rootfs has the type %.100q", ErrCorrupt, kind)
	}
	diffIDs := cfg.RootFS.DiffIDs
	if len(layers) != len(diffIDs) {
		return fmt.Errorf("manifest is %w: it has %d layers and the configuration %d", ErrCorrupt, len(layers), len(diffIDs))
	}
	scratch, err := s.scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	staged := filepath.Join(scratch, "image")
	root := filepath.Join(staged, rootfsDir)
	if err := errors.Join(os.MkdirAll(root, 0o700), os.Chmod(root, 0o755)); err != nil {
		return err
	}
	left := s.limits
	for i, open := range layers {
		if err := applyLayer(ctx, root, open, diffIDs[i], &left); err != nil {
			return fmt.Errorf("layer %d of %d: %w", i+1, len(layers), err)
		}
	}
	if err := os.WriteFile(filepath.Join(staged, configFile), cfg.raw, 0o600); err != nil {
		return err
	}
	// One syncfs costs far less than an fsync for each of thousands of files.
	if err := syncFilesystem(staged); err != nil {
		return err
	}
	if err := s.publish(cfg, staged); err != nil {
		return err
	}
	return fsutil.Sync(s.path(imagesDir))
}

// maxPadding bounds what may follow the end of a layer's archive. It counts towards the digest.
const maxPadding = 16 << 20

func applyLayer(ctx context.Context, root string, open blob, diffID v1.Hash, left *budget) error {
	packed, err := open()
	if err != nil {
		return err
	}
	defer packed.Close()
	plain, err := decompress(packed)
	if err != nil {
		return err
	}
	defer plain.Close()
	hash := sha256.New()
	stream := io.TeeReader(contextReader{ctx, space.Reader(root, plain)}, hash)
	if err := extract(root, tar.NewReader(stream), left); err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, io.LimitReader(stream, maxPadding)); err != nil {
		return err
	}
	if fmt.Sprintf("sha256:%x", hash.Sum(nil)) != diffID.String() {
		return fmt.Errorf("%w: its digest is not %s", ErrCorrupt, diffID)
	}
	return nil
}

func extract(root string, archive *tar.Reader, left *budget) error {
	extractor, seen := layer.NewTarExtractor(nil), devices{}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := left.spend(header.Size); err != nil {
			return err
		}
		if header, err = seen.adapt(header); err != nil {
			return err
		} else if header == nil {
			continue
		}
		if err := extractor.UnpackEntry(root, header, archive); err != nil {
			return fmt.Errorf("unpacking %q: %w", header.Name, err)
		}
	}
}

// decompress goes by the first bytes, since a `docker save` archive states no media types.
func decompress(r io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReaderSize(r, 256<<10)
	magic, _ := buffered.Peek(4)
	switch {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		return pgzip.NewReader(buffered)
	case bytes.HasPrefix(magic, []byte("\x28\xb5\x2f\xfd")), isSkippableFrame(magic):
		decoder, err := zstd.NewReader(buffered)
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(buffered), nil
}

// isSkippableFrame recognises the metadata that a zstd stream may begin with.
func isSkippableFrame(magic []byte) bool {
	return len(magic) == 4 && magic[0]&0xf0 == 0x50 && string(magic[1:]) == "\x2a\x4d\x18"
}

type contextReader struct {
	ctx context.Context
	r   io.Reader
}

func (c contextReader) Read(b []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.Read(b)
}

const whiteoutPrefix = ".wh."

// devices are the paths of the device files that a layer has had so far.
type devices map[string]bool

// adapt turns an entry of a layer into one that the extractor applies as the image specification
// means it, or into nil if there is nothing to apply.
func (seen devices) adapt(header *tar.Header) (*tar.Header, error) {
	name := path.Join("/", layer.CleanPath(header.Name))
	dir, base := path.Split(name)
	switch kind := header.Typeflag; {
	case kind == tar.TypeXGlobalHeader:
		return nil, nil
	case base == whiteoutPrefix, base == whiteoutPrefix+".", base == whiteoutPrefix+"..":
		// The extractor would remove the directory itself or its parent, even above the root.
		return nil, fmt.Errorf("%w: whiteout %q names no file", ErrCorrupt, header.Name)
	case strings.HasPrefix(base, whiteoutPrefix), base == "": // Its name alone makes a whiteout.
		return header, nil
	case kind == tar.TypeChar, kind == tar.TypeBlock, kind == tar.TypeLink && seen[path.Join("/", header.Linkname)]:
		// A sandbox has its own /dev. What the device replaces is gone all the same.
		seen[name] = true
		return &tar.Header{Typeflag: tar.TypeReg, Name: dir + whiteoutPrefix + base}, nil
	case kind == tar.TypeGNUSparse, kind == tar.TypeCont: // The archive's reader fills the holes.
		header.Typeflag = tar.TypeReg
	case kind == tar.TypeSymlink, kind == tar.TypeFifo: // Linux refuses these attributes on them.
		maps.DeleteFunc(header.Xattrs, func(key, _ string) bool { return strings.HasPrefix(key, "user.") }) //nolint:staticcheck // The extractor reads this field.
	}
	delete(seen, name)
	return header, nil
}
