package mcp

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	paddock "paddock.dev/paddock/client"
)

const (
	defaultReadBytes = 32 << 10
	// maxFileBytes is the most that one call reads or writes.
	maxFileBytes = 1 << 20
	maxPathBytes = 4096
	fileTimeout  = time.Minute
)

type fileInput struct {
	sandboxInput
	Path string `json:"path" jsonschema:"The file's path, best absolute. Nothing in it is expanded, not even ~"`
}

type readInput struct {
	fileInput
	Offset int64 `json:"offset,omitempty" jsonschema:"The byte to start at. Default 0"`
	Limit  int   `json:"limit,omitempty" jsonschema:"The most bytes to read, up to 1048576. Default 32768"`
	Base64 bool  `json:"base64,omitempty" jsonschema:"Return the exact bytes in base64, for a file that is not UTF-8 text"`
}

type readOutput struct {
	Content    string   `json:"content"`
	Size       int64    `json:"size" jsonschema:"Of the whole file, in bytes"`
	NextOffset int64    `json:"next_offset,omitempty" jsonschema:"Present if the file goes on: pass it as offset"`
	Notes      []string `json:"notes,omitempty" jsonschema:"What is missing from this result, and how to get it"`
	lossNotice
}

func (t tools) readFile(ctx context.Context, namespace string, in readInput) (readOutput, error) {
	limit, err := within("limit", in.Limit, defaultReadBytes, maxFileBytes)
	if err != nil {
		return readOutput{}, err
	}
	if in.Offset < 0 {
		return readOutput{}, fmt.Errorf("offset must not be negative, but is %d: to see the end of a file, run tail", in.Offset)
	}
	var size int64
	content := &clip{limit: limit}
	notice, err := t.onFile(ctx, namespace, in.fileInput, func(ctx context.Context, key client.ObjectKey) (err error) {
		size, err = t.verbs.ReadFile(ctx, key, in.Path, content, paddock.ReadOptions{Offset: in.Offset, Limit: int64(limit)})
		return err
	})
	if err != nil {
		return readOutput{}, err
	}
	data, cut := content.kept()
	if cut > 0 {
		return readOutput{}, fmt.Errorf("cannot read %q: the sandbox's dd does not work as usual, so use run", in.Path)
	}
	out, err := present(in, size, data)
	out.lossNotice = notice
	return out, notice.addTo(err)
}

// present makes a result of the data that was found at in.Offset of a file of that size.
func present(in readInput, size int64, data []byte) (out readOutput, err error) {
	out.Size = size
	more := len(data) > 0 && in.Offset+int64(len(data)) < size
	switch {
	case in.Offset > size:
		return out, fmt.Errorf("offset %d is past the end of %q, which has %d bytes", in.Offset, in.Path, size)
	case in.Base64:
		out.Content = base64.StdEncoding.EncodeToString(data)
	case bytes.IndexByte(data, 0) >= 0:
		return out, fmt.Errorf("%q is not UTF-8 text, and has %d bytes: read it with base64, or examine it with run", in.Path, size)
	default:
		if whole := wholeRunes(data); more && len(whole) > 0 {
			data = whole
		}
		var replaced int
		if out.Content, replaced = asText(data); replaced > 0 {
			out.Notes = append(out.Notes, fmt.Sprintf(
				"%d bytes are not UTF-8, and are shown as U+FFFD, so do not write this text back. For the exact bytes, read with base64.", replaced))
		}
	}
	if more {
		out.NextOffset = in.Offset + int64(len(data))
		out.Notes = append(out.Notes, fmt.Sprintf("%d more bytes follow. To read on, pass offset %d.", size-out.NextOffset, out.NextOffset))
	}
	return out, nil
}

type writeInput struct {
	fileInput
	Content string `json:"content" jsonschema:"Up to 1 MiB, written as it is"`
	Base64  bool   `json:"base64,omitempty" jsonschema:"The content is base64, to be decoded first"`
	Append  bool   `json:"append,omitempty" jsonschema:"Add to the end of the file instead of replacing it"`
}

type writeOutput struct {
	BytesWritten int `json:"bytes_written"`
	lossNotice
}

func (t tools) writeFile(ctx context.Context, namespace string, in writeInput) (out writeOutput, err error) {
	data := []byte(in.Content)
	if in.Base64 {
		if data, err = base64.StdEncoding.DecodeString(in.Content); err != nil {
			return out, fmt.Errorf("content is not standard base64 with padding, so nothing was written: %w", err)
		}
	}
	if len(data) > maxFileBytes {
		return out, fmt.Errorf("content has %d bytes, and the limit is %d: write it in parts, with append", len(data), maxFileBytes)
	}
	notice, err := t.onFile(ctx, namespace, in.fileInput, func(ctx context.Context, key client.ObjectKey) error {
		return t.verbs.WriteFile(ctx, key, in.Path, data, paddock.WriteOptions{Append: in.Append})
	})
	return writeOutput{len(data), notice}, err
}

// onFile is inSandbox for an operation on a file.
func (t tools) onFile(ctx context.Context, namespace string, file fileInput, do func(context.Context, client.ObjectKey) error) (lossNotice, error) {
	switch {
	case file.Path == "" || len(file.Path) > maxPathBytes || strings.ContainsRune(file.Path, 0):
		return lossNotice{}, fmt.Errorf("path must have from 1 to %d bytes, and no NUL", maxPathBytes)
	case strings.HasPrefix(file.Path, "~"):
		return lossNotice{}, fmt.Errorf("path %q starts with ~, which is not expanded: give an absolute path", file.Path)
	}
	return t.inSandbox(ctx, namespace, file.Sandbox, fileTimeout, do)
}
