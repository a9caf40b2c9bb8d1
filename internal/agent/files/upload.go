package files

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"path/filepath"

	"connectrpc.com/connect"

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
		writeError(w, wire.Status(err), err)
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
		files = append(files, written{Name: filepath.Base(path), Type: "file", Path: path, Metadata: metadata})
		return receive(Whole, u, path, content, func(path string) error { return replaceMetadata(path, metadata) })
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
// store reads each to its end, or fails.
func EachPart(r *http.Request, store func(name string, content io.Reader) error) error {
	// The multipart reader would ask the connection for 4 KiB at a time.
	if r.ContentLength < 0 || r.ContentLength > copyBuffer {
		r.Body = io.NopCloser(bufio.NewReaderSize(r.Body, copyBuffer))
	}
	parts, err := r.MultipartReader()
	if err != nil {
		return errBadBody(err)
	}
	form := &form{parts: parts, body: r.Body}
	if err := form.advance(); err != nil {
		return errBadBody(err)
	} else if form.part == nil {
		return wire.Errorf(connect.CodeInvalidArgument, `the form has no part named "file"`)
	}
	for form.part != nil {
		// Part.FileName would drop the directories.
		_, params, _ := mime.ParseMediaType(form.part.Header.Get("Content-Disposition"))
		if err := store(params["filename"], form); err != nil {
			return err
		}
	}
	return nil
}

// form reads each file of a multipart body in turn. A file ends only once what follows it has been
// found sound, since a compressed body has its checksum after the last.
type form struct {
	parts *multipart.Reader
	body  io.Reader
	part  *multipart.Part // Nil after the last.
}

func (f *form) Read(b []byte) (int, error) {
	n, err := f.part.Read(b)
	if errors.Is(err, io.EOF) {
		err = cmp.Or(f.advance(), io.EOF)
	}
	return n, err
}

func (f *form) advance() (err error) {
	for f.part, err = f.parts.NextRawPart(); err == nil; f.part, err = f.parts.NextRawPart() {
		if f.part.FormName() == "file" {
			return nil
		}
	}
	if err == io.EOF { //nolint:errorlint // Only a bare EOF is the form's end.
		_, err = io.Copy(io.Discard, f.body)
	} else if errors.Is(err, io.EOF) { // A wrapped EOF is a body that is cut short.
		err = io.ErrUnexpectedEOF
	}
	return err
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
