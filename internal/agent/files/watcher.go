package files

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"strings"

	"connectrpc.com/connect"
	"github.com/fsnotify/fsnotify"

	"paddock.dev/paddock/internal/agent/gen/filesystempb"
	"paddock.dev/paddock/internal/agent/wire"
)

var eventTypes = []struct {
	op   fsnotify.Op
	kind filesystempb.EventType
}{
	{fsnotify.Create, filesystempb.EventType_EVENT_TYPE_CREATE},
	{fsnotify.Write, filesystempb.EventType_EVENT_TYPE_WRITE},
	{fsnotify.Chmod, filesystempb.EventType_EVENT_TYPE_CHMOD},
	{fsnotify.Rename, filesystempb.EventType_EVENT_TYPE_RENAME},
	{fsnotify.Remove, filesystempb.EventType_EVENT_TYPE_REMOVE},
}

// watchRequest is what the two ways to watch a directory have in common.
type watchRequest interface {
	GetPath() string
	GetRecursive() bool
	GetIncludeEntry() bool
}

// watcher reports the changes in a directory.
type watcher struct {
	*fsnotify.Watcher
	root      string
	recursive bool
	// replacingIn is the directory in which an upload's draft has just been renamed, or empty.
	replacingIn string
	// describe is nil unless events include entries.
	describe func(path string) (*filesystempb.EntryInfo, error)
}

func (s *Service) newWatcher(root string, req watchRequest) (*watcher, error) {
	if err := checkDir(root); err != nil {
		return nil, err
	}
	inotify, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, fmt.Errorf("watching %s: %w", root, err)
	}
	w := &watcher{Watcher: inotify, root: root, recursive: req.GetRecursive()}
	if req.GetIncludeEntry() {
		w.describe = s.describe
	}
	if err := w.add(root, func(string) {}); err != nil {
		w.Close()
		return nil, fmt.Errorf("watching %s: %w", root, err)
	}
	return w, nil
}

// add watches dir and, if the watch is recursive, all below it, which it also passes to found.
func (w *watcher) add(dir string, found func(path string)) error {
	if err := w.Add(dir); err != nil || !w.recursive {
		return err
	}
	return walk(dir, math.MaxUint32, func(path string, entry fs.DirEntry) error {
		found(path)
		if entry.IsDir() {
			if err := w.Add(path); !outOfSight(err) {
				return err
			}
		}
		return nil
	})
}

// changes translates an event, and keeps a recursive watch in step with the tree.
func (w *watcher) changes(event fsnotify.Event) (changes []*filesystempb.FilesystemEvent, err error) {
	event.Op = w.withoutDrafts(event)
	for _, t := range eventTypes {
		if event.Has(t.op) {
			changes = append(changes, w.change(event.Name, t.kind))
		}
	}
	switch {
	case !w.recursive:
	case event.Has(fsnotify.Rename):
		// These watches would go on reporting under their old names.
		for _, dir := range w.WatchList() {
			if strings.HasPrefix(dir+"/", event.Name+"/") {
				_ = w.Remove(dir) // It may have gone by itself.
			}
		}
	case event.Has(fsnotify.Create) && isRealDir(event.Name):
		// What is made in a directory before it is watched raises no event of its own.
		err = w.add(event.Name, func(path string) {
			changes = append(changes, w.change(path, filesystempb.EventType_EVENT_TYPE_CREATE))
		})
		if err != nil && !outOfSight(err) {
			return changes, fmt.Errorf("watching %s: %w", event.Name, err)
		}
	}
	return changes, nil
}

// withoutDrafts makes an upload that replaces a file look like the one write that its caller meant.
func (w *watcher) withoutDrafts(event fsnotify.Event) fsnotify.Op {
	switch dir, name := filepath.Split(event.Name); {
	case strings.HasPrefix(name, draftPrefix):
		if event.Has(fsnotify.Rename) {
			w.replacingIn = dir
		}
		return 0
	case dir == w.replacingIn && event.Has(fsnotify.Create):
		w.replacingIn = ""
		return fsnotify.Write
	}
	return event.Op
}

func (w *watcher) change(path string, kind filesystempb.EventType) *filesystempb.FilesystemEvent {
	name, _ := filepath.Rel(w.root, path) // Both are absolute.
	change := &filesystempb.FilesystemEvent{Name: text(name), Type: kind}
	gone := kind == filesystempb.EventType_EVENT_TYPE_REMOVE || kind == filesystempb.EventType_EVENT_TYPE_RENAME
	if w.describe != nil && !gone {
		change.Entry, _ = w.describe(path) // It may have gone since.
	}
	return change
}

// failure explains an error of the watch itself.
func (w *watcher) failure(err error) error {
	if errors.Is(err, fsnotify.ErrEventOverflow) {
		return wire.Errorf(connect.CodeResourceExhausted, "%s changed faster than its changes were read, and some are lost", w.root)
	}
	return fmt.Errorf("watching %s: %w", w.root, err)
}
