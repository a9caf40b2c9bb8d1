package appdir

import (
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"connectrpc.com/connect"

	"paddock.dev/paddock/internal/agent/files"
	"paddock.dev/paddock/internal/agent/session"
	"paddock.dev/paddock/internal/agent/wire"
)

// rooted confines a file route to the directory.
func rooted(serve func(http.ResponseWriter, *http.Request, *os.Root, session.User) error) handler {
	return func(w http.ResponseWriter, r *http.Request, p session.Profile) error {
		root, err := os.OpenRoot(p.Dir)
		if err != nil {
			return err
		}
		defer root.Close()
		return serve(w, r, root, p.User)
	}
}

// relative reads a path as the SDKs mean it: a leading slash is the directory itself.
func relative(path string) string { return filepath.Clean(strings.TrimLeft(path, "/")) }

func upload(w http.ResponseWriter, r *http.Request, root *os.Root, u session.User) error {
	err := files.EachPart(r, func(name string, content io.Reader) error {
		return files.Receive(root, u, relative(name), content)
	})
	if err == nil {
		wire.WriteJSON(w, http.StatusOK, map[string]string{"message": "uploaded"})
	}
	return err
}

func download(w http.ResponseWriter, r *http.Request, root *os.Root, _ session.User) error {
	return wrongKindIsMissing(files.Send(w, r, root, relative(r.PathValue("path"))))
}

func exists(w http.ResponseWriter, r *http.Request, root *os.Root, _ session.User) error {
	_, err := root.Stat(relative(r.PathValue("path")))
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return err
	}
	wire.WriteJSON(w, http.StatusOK, map[string]any{"path": r.PathValue("path"), "exists": err == nil})
	return nil
}

type entry struct {
	Name    string  `json:"name"`
	Size    int64   `json:"size"`
	Type    string  `json:"type"`
	ModTime float64 `json:"mod_time"`
}

func list(w http.ResponseWriter, r *http.Request, root *os.Root, _ session.User) error {
	path := relative(r.PathValue("path"))
	names, err := files.Names(root, path)
	if err != nil {
		return wrongKindIsMissing(err)
	}
	entries := make([]entry, 0, len(names))
	for _, name := range names {
		info, err := root.Stat(filepath.Join(path, name))
		if err != nil { // A link that leads out or nowhere is listed as itself.
			if info, err = root.Lstat(filepath.Join(path, name)); err != nil {
				continue
			}
		}
		e := entry{Name: name, Size: info.Size(), Type: "file", ModTime: float64(info.ModTime().UnixMicro()) / 1e6}
		if info.IsDir() {
			e.Type = "directory"
		}
		entries = append(entries, e)
	}
	wire.WriteJSON(w, http.StatusOK, entries)
	return nil
}

// wrongKindIsMissing makes 404 of a directory where a file is wanted, and the reverse.
func wrongKindIsMissing(err error) error {
	if errors.Is(err, syscall.EISDIR) || errors.Is(err, syscall.ENOTDIR) {
		return connect.NewError(connect.CodeNotFound, errors.New(wire.Message(err)))
	}
	return err
}
