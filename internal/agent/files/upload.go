package files

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"mime"
	"net/http"
	"path/filepath"

	"connectrpc.com/connect"

	"paddock.dev/paddock/internal/agent/session"
	"paddock.dev/paddock/internal/agent/wire"
)

// copyBuffer is large because every system call is dear in gVisor.
const copyBuffer = 256 << 10

// written is the reply's entry for one uploaded file.
type written struct {
	Name     string            `json:"name"`
	Type     string            `json:"type"`
	Path     string            `json:"path"`
	Metadata map[string]string `json:"metadata,omitempty"`
}

// Upload serves POST /files.
func (s *Service) Upload(w http.ResponseWriter, r *http.Request) {
	files, err := s.upload(r)
	if err != nil {
		writeError(w, err)
		return
	}
	wire.WriteJSON(w, http.StatusOK, files)
}

func (s *Service) upload(r *http.Request) (files []written, err error) {
	query := r.URL.Query()
	u, err := s.settings.User(query.Get("username"))
	if err != nil {
		return nil, err
	}
	metadata, err := metadataOf(r.Header)
	if err != nil {
		return nil, err
	}
	if err := decodeBody(r); err != nil {
		return nil, err
	}
	store := func(name string, content io.Reader) error {
		path := cmp.Or(query.Get("path"), name)
		if path == "" {
			return errNoPath()
		}
		// A signed URL grants its own path and no other.
		if query.Get("path") != "" && len(files) > 0 {
			return wire.Errorf(connect.CodeInvalidArgument, "an upload with a path takes one file, and only the first was written")
		}
		path = u.Abs(path)
		if err := Receive(Whole, u, path, content); err != nil {
			return err
		}
		files = append(files, written{Name: filepath.Base(path), Type: "file", Path: path, Metadata: metadata})
		return replaceMetadata(path, metadata)
	}
	switch mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType {
	case "application/octet-stream":
		err = store("", r.Body)
	case "multipart/form-data":
		err = EachPart(r, store)
	default:
		err = wire.Errorf(connect.CodeInvalidArgument, "content type %q is neither multipart/form-data nor application/octet-stream", mediaType)
	}
	return files, err
}

func decodeBody(r *http.Request) error {
	switch encoding := r.Header.Get("Content-Encoding"); encoding {
	case "", "identity":
		return nil
	case "gzip":
		zr, err := gzip.NewReader(r.Body)
		if err != nil {
			return errBadBody(err)
		}
		r.Body = zr
		return nil
	default:
		return wire.Errorf(connect.CodeInvalidArgument, "content encoding %q is not supported: use gzip", encoding)
	}
}

// EachPart streams the parts named "file" of a multipart request to store, with their file names.
func EachPart(r *http.Request, store func(name string, content io.Reader) error) error {
	// The multipart reader would ask the connection for 4 KiB at a time.
	if r.ContentLength < 0 || r.ContentLength > copyBuffer {
		r.Body = io.NopCloser(bufio.NewReaderSize(r.Body, copyBuffer))
	}
	parts, err := r.MultipartReader()
	if err != nil {
		return errBadBody(err)
	}
	for found := false; ; {
		part, err := parts.NextRawPart()
		switch {
		case err == io.EOF && found: // A wrapped EOF is a body that is cut short.
			return nil
		case err == io.EOF:
			return wire.Errorf(connect.CodeInvalidArgument, `the form has no part named "file"`)
		case err != nil:
			return errBadBody(err)
		case part.FormName() != "file":
			continue
		}
		found = true
		// Part.FileName would drop the directories.
		_, params, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
		if err := store(params["filename"], part); err != nil {
			return err
		}
	}
}

// Receive writes an upload's content to a file, which belongs to u if it is new.
func Receive(t Tree, u session.User, name string, content io.Reader) error {
	f, err := create(t, u, name)
	if err != nil {
		return err
	}
	return errors.Join(fill(f, content), f.Close())
}

// fill copies in whole buffers, though a multipart reader yields only 4 KiB at a time.
func fill(w io.Writer, content io.Reader) error {
	buf := make([]byte, 4<<10)
	for {
		var n int
		var readErr error
		for n < len(buf) && readErr == nil {
			var more int
			more, readErr = content.Read(buf[n:])
			n += more
		}
		if n > 0 {
			if _, err := w.Write(buf[:n]); err != nil {
				return err
			}
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		} else if readErr != nil {
			return errBadBody(readErr)
		}
		if len(buf) < copyBuffer { // Most files are small, and never get here.
			buf = make([]byte, copyBuffer)
		}
	}
}

func errBadBody(err error) error {
	return wire.Errorf(connect.CodeInvalidArgument, "reading the upload: %w", err)
}
