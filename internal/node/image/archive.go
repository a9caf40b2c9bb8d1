package image

import (
	"archive/tar"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
)

// An archive gives the members of a tar file by name, without reading the ones not asked for.
type archive map[string]*io.SectionReader

func readArchive(file *os.File) (archive, error) {
	members, links := archive{}, map[string]string{}
	for r := tar.NewReader(file); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, fmt.Errorf("not a whole, uncompressed tar file: %w", err)
		}
		name := path.Clean(header.Name)
		switch header.Typeflag {
		case tar.TypeReg:
			offset, err := file.Seek(0, io.SeekCurrent)
			if err != nil {
				return nil, err
			}
			members[name] = io.NewSectionReader(file, offset, header.Size)
		case tar.TypeSymlink: // how `docker save` repeats a layer
			links[name] = path.Join(path.Dir(name), header.Linkname)
		case tar.TypeLink:
			links[name] = path.Clean(header.Linkname)
		}
	}
	for name, target := range links {
		members[name] = members[target]
	}
	return members, nil
}

func (a archive) blob(name string) blob {
	return func() (io.ReadCloser, error) {
		member := a[path.Clean(name)]
		if member == nil {
			return nil, fmt.Errorf("archive is %w: it lacks %q", ErrCorrupt, name)
		}
		return io.NopCloser(io.NewSectionReader(member, 0, member.Size())), nil
	}
}

var digestInName = regexp.MustCompile(`([0-9a-f]{64})(\.json)?$`)

// document reads a small member, and checks it against the digest in its name if it has one.
func (a archive) document(name string) ([]byte, error) {
	r, err := a.blob(name)()
	if err != nil {
		return nil, err
	}
	raw, err := io.ReadAll(io.LimitReader(r, maxDocument+1))
	if err != nil {
		return nil, err
	}
	if len(raw) > maxDocument {
		return nil, fmt.Errorf("%w: %q is over %d MiB", ErrTooLarge, name, maxDocument>>20)
	}
	if m := digestInName.FindStringSubmatch(name); m != nil && m[1] != fmt.Sprintf("%x", sha256.Sum256(raw)) {
		return nil, fmt.Errorf("%q is %w: its digest is not its name", name, ErrCorrupt)
	}
	return raw, nil
}

func (a archive) decode(name string, into any) error {
	raw, err := a.document(name)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(raw, into); err != nil {
		return fmt.Errorf("%q is %w: %w", name, ErrCorrupt, err)
	}
	return nil
}
