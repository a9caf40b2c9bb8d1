package files

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"paddock.dev/paddock/internal/agent/session"
	"paddock.dev/paddock/internal/agent/wire"
	"paddock.dev/paddock/internal/draft"
)

const (
	// volumeOwner is the user and group of new files in a volume, unless a call names others.
	volumeOwner  = 1000
	maxPathBytes = 4096
)

// volumeCall is one call of E2B's volume content API.
type volumeCall struct {
	UID  *uint32 `json:"uid"`
	GID  *uint32 `json:"gid"`
	Mode *uint32 `json:"mode"`

	root  *os.Root
	name  string // Relative to root.
	force bool
	depth *uint32
}

// RegisterVolume adds the routes of that API, for the volume that is mounted at dir. No path and no
// link leads out of it.
func RegisterVolume(mux *http.ServeMux, dir string) {
	for route, serve := range map[string]func(*volumeCall, http.ResponseWriter, *http.Request) error{
		"GET /dir": (*volumeCall).list, "POST /dir": (*volumeCall).makeDir,
		"GET /file": (*volumeCall).read, "PUT /file": (*volumeCall).write,
		"GET /path": (*volumeCall).stat, "PATCH /path": (*volumeCall).update, "DELETE /path": (*volumeCall).remove,
	} {
		mux.HandleFunc(strings.Replace(route, " ", " "+wire.VolumeDir, 1), func(w http.ResponseWriter, r *http.Request) {
			c, err := newVolumeCall(r, dir)
			if err == nil {
				defer c.root.Close()
				err = serve(c, w, r)
			}
			if err != nil {
				writeError(w, volumeStatus(err), err)
			}
		})
	}
}

func volumeStatus(err error) int {
	switch status := wire.Status(err); {
	case Escapes(err), errors.Is(err, syscall.ENOTDIR):
		return http.StatusNotFound
	case status == http.StatusNotFound, status == http.StatusConflict, status == http.StatusInsufficientStorage:
		return status
	}
	return http.StatusBadRequest
}

func newVolumeCall(r *http.Request, dir string) (c *volumeCall, err error) {
	query := r.URL.Query()
	given := query.Get("path")
	if given == "" || len(given) > maxPathBytes || strings.Contains(given, "\x00") {
		return nil, fmt.Errorf("path must have from 1 to %d bytes, and no NUL", maxPathBytes)
	}
	c = &volumeCall{name: cmp.Or(path.Join("/", given)[1:], "."), force: query.Get("force") == "true", depth: new(uint32(1))}
	for name, field := range map[string]**uint32{"uid": &c.UID, "gid": &c.GID, "mode": &c.Mode, "depth": &c.depth} {
		if query.Has(name) {
			n, err := strconv.ParseUint(query.Get(name), 10, 31)
			if err != nil {
				return nil, fmt.Errorf("%s is not a whole number", name)
			}
			*field = new(uint32(n))
		}
	}
	c.root, err = os.OpenRoot(dir)
	return c, err
}

func (c *volumeCall) describe(name string) (map[string]any, error) {
	info, err := c.root.Lstat(name)
	if err != nil {
		return nil, err
	}
	stat, abs := info.Sys().(*syscall.Stat_t), path.Join("/", name)
	_, base := path.Split(abs)
	moment := func(t syscall.Timespec) time.Time { return time.Unix(t.Sec, 0).UTC() }
	entry := map[string]any{
		"name": base, "path": abs, "size": stat.Size, "mode": stat.Mode & 0o7777, "uid": stat.Uid, "gid": stat.Gid,
		"type":  cmp.Or(map[fs.FileMode]string{0: "file", fs.ModeDir: "directory", fs.ModeSymlink: "symlink"}[info.Mode().Type()], "unknown"),
		"atime": moment(stat.Atim), "mtime": moment(stat.Mtim), "ctime": moment(stat.Ctim),
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		entry["target"], err = c.root.Readlink(name)
	}
	return entry, err
}

// reply answers with the entry of the call's path.
func (c *volumeCall) reply(w http.ResponseWriter, status int) error {
	entry, err := c.describe(c.name)
	if err == nil {
		wire.WriteJSON(w, status, entry)
	}
	return err
}

func (c *volumeCall) stat(w http.ResponseWriter, _ *http.Request) error {
	return c.reply(w, http.StatusOK)
}

func (c *volumeCall) read(w http.ResponseWriter, r *http.Request) error {
	return Send(w, r, c.root, c.name)
}

func (c *volumeCall) list(w http.ResponseWriter, _ *http.Request) error {
	entries, err := c.appendEntries([]map[string]any{}, c.name, *c.depth)
	if err == nil {
		wire.WriteJSON(w, http.StatusOK, entries)
	}
	return err
}

func (c *volumeCall) appendEntries(entries []map[string]any, dir string, depth uint32) ([]map[string]any, error) {
	names, err := Names(c.root, dir)
	for _, name := range names {
		entry, err := c.describe(path.Join(dir, name))
		if entries = append(entries, entry); err == nil && depth > 1 && entry["type"] == "directory" {
			entries, err = c.appendEntries(entries, path.Join(dir, name), depth-1)
		}
		if err != nil {
			return nil, err
		}
	}
	return entries, err
}

// makeParents does so only for a call with force.
func (c *volumeCall) makeParents() error {
	if !c.force {
		return nil
	}
	owner := new(uint32(volumeOwner))
	return MkdirAll(c.root, session.User{Credential: &syscall.Credential{Uid: *cmp.Or(c.UID, owner), Gid: *cmp.Or(c.GID, owner)}}, path.Dir(c.name))
}

// setMetadata gives a file the call's owner and mode, or else these. An owner of -1 changes nothing.
func (c *volumeCall) setMetadata(name string, owner int, mode uint32) error {
	f, err := c.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	or := func(given *uint32) int {
		if given == nil {
			return owner
		}
		return int(*given)
	}
	if err := f.Chown(or(c.UID), or(c.GID)); err != nil {
		return err
	}
	return unix.Fchmod(int(f.Fd()), *cmp.Or(c.Mode, &mode))
}

func (c *volumeCall) makeDir(w http.ResponseWriter, _ *http.Request) error {
	if info, err := c.root.Stat(c.name); c.force && err == nil && info.IsDir() {
		return c.reply(w, http.StatusCreated)
	}
	if err := c.makeParents(); err != nil {
		return err
	}
	if err := c.root.Mkdir(c.name, 0o700); err != nil {
		return err
	}
	if err := c.setMetadata(c.name, volumeOwner, 0o755); err != nil {
		return err
	}
	return c.reply(w, http.StatusCreated)
}

// write uses a draft for a new file too, since a volume outlasts a sandbox that dies during the upload.
func (c *volumeCall) write(w http.ResponseWriter, r *http.Request) error {
	if _, err := c.root.Lstat(c.name); err == nil && !c.force {
		return fmt.Errorf("/%s: %w, and force is not set", c.name, syscall.EEXIST)
	}
	if err := c.makeParents(); err != nil {
		return err
	}
	d, err := draft.Create(c.root, draftFor(c.name), c.name)
	if err != nil {
		return err
	}
	defer d.Close()
	if err := fill(d, r.Body); err != nil {
		return err
	}
	if err := c.setMetadata(cmp.Or(d.Temp, c.name), volumeOwner, 0o644); err != nil {
		return err
	}
	if _, err := d.Commit(); err != nil {
		return err
	}
	return c.reply(w, http.StatusCreated)
}

func (c *volumeCall) update(w http.ResponseWriter, r *http.Request) error {
	body := json.NewDecoder(io.LimitReader(r.Body, maxPathBytes))
	body.DisallowUnknownFields()
	if err := body.Decode(c); err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("reading the request: %w", err)
	}
	info, err := c.root.Stat(c.name)
	if err != nil {
		return err
	}
	if err := c.setMetadata(c.name, -1, info.Sys().(*syscall.Stat_t).Mode&0o7777); err != nil {
		return err
	}
	return c.reply(w, http.StatusOK)
}

func (c *volumeCall) remove(w http.ResponseWriter, _ *http.Request) error {
	if c.name == "." {
		return errors.New("the root cannot be removed")
	}
	if _, err := c.root.Lstat(c.name); err != nil {
		return err
	}
	if err := c.root.RemoveAll(c.name); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
