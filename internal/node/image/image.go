// Package image keeps a node's container images, each unpacked once into a directory that
// sandboxes share read-only.
package image

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// Errors that callers tell apart.
var (
	// ErrNotFound means that the image is not in the store, nor in its registry if it has one.
	ErrNotFound = errors.New("not found")
	// ErrNeverPull means that the image would have to be pulled and the policy forbids it.
	ErrNeverPull = errors.New("not present, and the pull policy is Never")
	// ErrInvalidName means that the name is not an image reference.
	ErrInvalidName = errors.New("invalid image name")
	// ErrDenied means that the registry refused the credentials, or the lack of them.
	ErrDenied = errors.New("access denied")
	// ErrTooLarge means that the image is past one of the store's limits.
	ErrTooLarge = errors.New("too large")
	// ErrCorrupt means that content does not match its digest or breaks the image format.
	ErrCorrupt = errors.New("corrupt")
)

// maxDocument bounds an image's JSON documents, which are read into memory.
const maxDocument = 8 << 20

var platform = v1.Platform{OS: "linux", Architecture: runtime.GOARCH}

// Image is an unpacked image. Callers must not change it or its files.
type Image struct {
	// ID is the digest of the image's configuration, which covers every layer. It is the same on
	// every node, however the image got there.
	ID string
	// Reference asks another node for this image: REPOSITORY@DIGEST if it was pulled, and its name
	// if it was imported. Get leaves it empty.
	Reference string
	// Rootfs is the directory that holds the image's files.
	Rootfs string
	// Config holds the image's defaults for a container.
	Config v1.Config
}

// A config is an image's configuration, with the bytes that give the image its ID.
type config struct {
	*v1.ConfigFile
	id  v1.Hash
	raw []byte
}

func parseConfig(raw []byte) (*config, error) {
	file, err := v1.ParseConfigFile(bytes.NewReader(raw))
	if err != nil {
		return nil, fmt.Errorf("configuration is %w: %w", ErrCorrupt, err)
	}
	if p := file.Platform(); p == nil || !p.Satisfies(platform) {
		return nil, fmt.Errorf("built for %q, and this node is %s", file.OS+"/"+file.Architecture, platform)
	}
	id, _, err := v1.SHA256(bytes.NewReader(raw))
	return &config{ConfigFile: file, id: id, raw: raw}, err
}

// A blob opens one layer, compressed or not.
type blob func() (io.ReadCloser, error)
