package files

import (
	"compress/gzip"
	"errors"
	"io"
	"mime"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"connectrpc.com/connect"

	"paddock.dev/paddock/internal/agent/wire"
)

// Download serves GET /files.
func (s *Service) Download(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	u, err := s.settings.User(query.Get("username"))
	switch {
	case err != nil:
	case query.Get("path") == "":
		err = errNoPath()
	default:
		err = Send(w, r, Whole, u.Abs(query.Get("path")))
	}
	if err != nil {
		writeError(w, wire.Status(err), err)
	}
}

// Send replies with a file's bytes, or the range of them that r asks for. If it returns an error
// it has written nothing.
func Send(w http.ResponseWriter, r *http.Request, t Tree, name string) error {
	f, info, err := openRegular(t, name, os.O_RDONLY)
	if errors.Is(err, syscall.ENOTDIR) {
		return connect.NewError(connect.CodeNotFound, err)
	} else if err != nil {
		return err
	}
	defer f.Close()
	// A sandbox's file must never run as a page of the origin that relays it.
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": filepath.Base(name)}))
	w.Header().Set("Vary", "Accept-Encoding")

	switch {
	case info.Size() == 0: // So say the files in /proc, whatever they hold.
		_, err = io.Copy(struct{ io.Writer }{w}, f)
	case wantsGzip(r):
		w.Header().Set("Content-Encoding", "gzip")
		zw, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // The level is valid.
		if _, err = io.Copy(zw, f); err == nil {
			err = zw.Close()
		}
	default:
		// Times in HTTP are whole seconds, too coarse to tell a cache that a file is unchanged.
		http.ServeContent(w, r, "", time.Time{}, f)
	}
	if err != nil {
		panic(http.ErrAbortHandler) // The body has no length, so only a broken reply shows that it is short.
	}
	return nil
}

// wantsGzip tells a caller that asks for gzip from one that merely lists what it can decode, as
// most do. Compressing is far slower than the links that a sandbox has.
func wantsGzip(r *http.Request) bool {
	return r.Header.Get("Accept-Encoding") == "gzip" && r.Header.Get("Range") == ""
}

func errNoPath() error { return wire.Errorf(connect.CodeInvalidArgument, "no path was given") }

func writeError(w http.ResponseWriter, status int, err error) {
	wire.WriteJSON(w, status, map[string]any{"code": status, "message": wire.Message(err)})
}
