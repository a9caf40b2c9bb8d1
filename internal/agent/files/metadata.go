package files

import (
	"fmt"
	"net/http"
	"strings"

	"connectrpc.com/connect"
	"golang.org/x/sys/unix"

	"paddock.dev/paddock/internal/agent/wire"
)

// A file's metadata is kept in extended attributes, under E2B's prefix and within its limits.
const (
	attrPrefix       = "user.e2b."
	maxKeyBytes      = 255 - len(attrPrefix)
	maxMetadataBytes = 4096
)

// metadataOf reads the X-Metadata-KEY headers of an upload.
func metadataOf(h http.Header) (map[string]string, error) {
	metadata, total := map[string]string{}, 0
	for name, values := range h {
		key, ok := strings.CutPrefix(strings.ToLower(name), "x-metadata-")
		if !ok {
			continue
		}
		if key == "" || len(key) > maxKeyBytes {
			return nil, wire.Errorf(connect.CodeInvalidArgument, "a metadata key must have 1 to %d bytes", maxKeyBytes)
		}
		if strings.ContainsFunc(values[0], func(r rune) bool { return r < ' ' || r > '~' }) {
			return nil, wire.Errorf(connect.CodeInvalidArgument, "the value of metadata key %q is not printable ASCII", key)
		}
		metadata[key] = values[0]
		total += len(attrPrefix) + len(key) + len(values[0])
	}
	if total > maxMetadataBytes {
		return nil, wire.Errorf(connect.CodeInvalidArgument, "metadata of %d bytes is past the limit of %d", total, maxMetadataBytes)
	}
	return metadata, nil
}

// replaceMetadata makes metadata all that the file has.
func replaceMetadata(path string, metadata map[string]string) error {
	for _, key := range metadataKeys(path) {
		if err := unix.Removexattr(path, attrPrefix+key); err != nil {
			return fmt.Errorf("removing metadata key %q of %s: %w", key, path, err)
		}
	}
	for key, value := range metadata {
		if err := unix.Setxattr(path, attrPrefix+key, []byte(value), 0); err != nil {
			return fmt.Errorf("setting metadata key %q of %s: %w", key, path, err)
		}
	}
	return nil
}

// readMetadata returns as much of a file's metadata as can be read.
func readMetadata(path string) map[string]string {
	metadata := map[string]string{}
	for _, key := range metadataKeys(path) {
		if value, ok := sized(func(buf []byte) (int, error) { return unix.Getxattr(path, attrPrefix+key, buf) }); ok {
			metadata[text(key)] = text(value)
		}
	}
	return metadata
}

func metadataKeys(path string) (keys []string) {
	names, _ := sized(func(buf []byte) (int, error) { return unix.Listxattr(path, buf) })
	for name := range strings.SplitSeq(names, "\x00") {
		if key, ok := strings.CutPrefix(name, attrPrefix); ok {
			keys = append(keys, key)
		}
	}
	return keys
}

// sized makes a system call that tells the size of its result when it is given no buffer.
func sized(call func([]byte) (int, error)) (string, bool) {
	n, err := call(nil)
	if err != nil || n == 0 {
		return "", err == nil
	}
	buf := make([]byte, n)
	if n, err = call(buf); err != nil {
		return "", false
	}
	return string(buf[:n]), true
}
