// Package files serves E2B's Filesystem service and its /files routes.
//
// Calls have the agent's own rights, which their caller could name anyway. The user that a call
// names owns what it makes, and relative paths start at that user's home.
package files

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"connectrpc.com/connect"

	"paddock.dev/paddock/internal/agent/gen/filesystempb"
	"paddock.dev/paddock/internal/agent/session"
	"paddock.dev/paddock/internal/agent/wire"
)

// maxEntries bounds a listing, which is built in memory.
const maxEntries = 200_000

// Service implements filesystempb.FilesystemHandler and the /files routes.
type Service struct {
	settings *session.Settings

	mu         sync.Mutex
	collectors map[string]*collector
}

// New returns a Service with no watchers.
func New(settings *session.Settings) *Service {
	return &Service{settings: settings, collectors: map[string]*collector{}}
}

// Stat describes one path.
func (s *Service) Stat(_ context.Context, req *connect.Request[filesystempb.StatRequest]) (*connect.Response[filesystempb.StatResponse], error) {
	_, path, err := s.resolve(req.Header(), req.Msg.GetPath())
	if err != nil {
		return nil, err
	}
	entry, err := s.describe(path)
	if errors.Is(err, syscall.ENOTDIR) { // Nothing exists below a file.
		return nil, connect.NewError(connect.CodeNotFound, err)
	}
	return connect.NewResponse(&filesystempb.StatResponse{Entry: entry}), err
}

// MakeDir makes a directory and its parents.
func (s *Service) MakeDir(_ context.Context, req *connect.Request[filesystempb.MakeDirRequest]) (*connect.Response[filesystempb.MakeDirResponse], error) {
	u, path, err := s.resolve(req.Header(), req.Msg.GetPath())
	if err != nil {
		return nil, err
	}
	if checkDir(path) == nil {
		return nil, wire.Errorf(connect.CodeAlreadyExists, "directory %s already exists", path)
	}
	if err := MkdirAll(Whole, u, path); err != nil {
		return nil, err
	}
	entry, err := s.describe(path)
	return connect.NewResponse(&filesystempb.MakeDirResponse{Entry: entry}), err
}

// Move renames a path, making the destination's parents.
func (s *Service) Move(_ context.Context, req *connect.Request[filesystempb.MoveRequest]) (*connect.Response[filesystempb.MoveResponse], error) {
	if req.Msg.GetSource() == "" || req.Msg.GetDestination() == "" {
		return nil, wire.Errorf(connect.CodeInvalidArgument, "a move needs a source and a destination")
	}
	u, source, err := s.resolve(req.Header(), req.Msg.GetSource())
	if err != nil {
		return nil, err
	}
	if _, err := os.Lstat(source); err != nil {
		return nil, err
	}
	destination := u.Abs(req.Msg.GetDestination())
	if err := MkdirAll(Whole, u, filepath.Dir(destination)); err != nil {
		return nil, err
	}
	if err := os.Rename(source, destination); err != nil {
		return nil, err
	}
	entry, err := s.describe(destination)
	return connect.NewResponse(&filesystempb.MoveResponse{Entry: entry}), err
}

// Remove deletes a path and all below it. A missing path is not an error.
func (s *Service) Remove(_ context.Context, req *connect.Request[filesystempb.RemoveRequest]) (*connect.Response[filesystempb.RemoveResponse], error) {
	_, path, err := s.resolve(req.Header(), req.Msg.GetPath())
	if err != nil {
		return nil, err
	}
	// Both are what an unset variable makes of a path, and the first would mean the home directory.
	if req.Msg.GetPath() == "" || path == "/" {
		return nil, wire.Errorf(connect.CodeInvalidArgument, "refusing to remove an empty path or the root directory")
	}
	return connect.NewResponse(&filesystempb.RemoveResponse{}), os.RemoveAll(path)
}

// ListDir describes what is below a directory, each directory before its contents.
func (s *Service) ListDir(ctx context.Context, req *connect.Request[filesystempb.ListDirRequest]) (*connect.Response[filesystempb.ListDirResponse], error) {
	_, dir, err := s.resolve(req.Header(), req.Msg.GetPath())
	if err != nil {
		return nil, err
	}
	d := newDescriber(s.settings.Accounts)
	list := &filesystempb.ListDirResponse{}
	err = walk(dir, max(req.Msg.GetDepth(), 1), func(path string, _ fs.DirEntry) error {
		if len(list.Entries) == maxEntries {
			return wire.Errorf(connect.CodeInvalidArgument, "%s has more than %d entries at this depth", dir, maxEntries)
		}
		entry, err := d.describe(path)
		if err == nil {
			list.Entries = append(list.Entries, entry)
		} else if !outOfSight(err) {
			return err
		}
		return ctx.Err()
	})
	return connect.NewResponse(list), err
}

func (s *Service) resolve(h http.Header, path string) (session.User, string, error) {
	u, err := s.settings.User(wire.User(h))
	return u, u.Abs(path), err
}

func (s *Service) describe(path string) (*filesystempb.EntryInfo, error) {
	return newDescriber(s.settings.Accounts).describe(path)
}
