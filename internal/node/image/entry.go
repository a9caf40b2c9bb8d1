package image

import (
	"archive/tar"
	"fmt"
	"maps"
	"path"
	"strings"

	"github.com/opencontainers/umoci/oci/layer"
)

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
