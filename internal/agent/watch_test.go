package agent_test

import (
	"os"
	"strings"
	"testing"

	"connectrpc.com/connect"

	"paddock.dev/paddock/internal/agent/gen/filesystempb"
)

func TestRecursiveWatch(t *testing.T) {
	s := newSandbox(t)
	s.configure(s.dir + "/root")
	s.sh("mkdir -p old/sub")
	stream, err := s.Filesystem.WatchDir(t.Context(), as("", &filesystempb.WatchDirRequest{Path: "~", Recursive: true, IncludeEntry: true}))
	check(t, err)
	if !stream.Receive() || stream.Msg().GetStart() == nil {
		t.Fatalf("the first event is %v, %v", stream.Msg(), stream.Err())
	}
	for _, step := range []struct{ script, kind, name string }{
		{"echo >old/sub/f", "WRITE", "old/sub/f"},
		{"chmod 600 old/sub/f", "CHMOD", "old/sub/f"},
		{"mkdir -p a/b/c; touch a/b/c/f", "CREATE", "a/b/c/f"},
		{"mv old new", "RENAME", "old"},
		{"", "CREATE", "new/sub/f"},
		{"echo >>new/sub/f", "WRITE", "new/sub/f"},
		{"rm new/sub/f", "REMOVE", "new/sub/f"},
	} {
		s.sh(step.script)
		var change *filesystempb.FilesystemEvent
		for change.GetName() != step.name || !strings.HasSuffix(change.GetType().String(), step.kind) {
			if !stream.Receive() {
				t.Fatal(stream.Err())
			}
			change = stream.Msg().GetFilesystem()
		}
		equal(t, step.script+" has an entry", change.GetEntry() != nil, step.kind != "RENAME" && step.kind != "REMOVE")
	}
}

func TestPolledWatcher(t *testing.T) {
	s := newSandbox(t)
	_, err := s.Filesystem.CreateWatcher(t.Context(), as("", &filesystempb.CreateWatcherRequest{Path: s.dir + "/passwd"}))
	wantError(t, err, connect.CodeInvalidArgument, "not a directory")
	_, err = s.Filesystem.CreateWatcher(t.Context(), as("", &filesystempb.CreateWatcherRequest{Path: "missing"}))
	wantError(t, err, connect.CodeNotFound, "missing")

	created, err := s.Filesystem.CreateWatcher(t.Context(), as("", &filesystempb.CreateWatcherRequest{Path: s.dir}))
	check(t, err)
	poll := as("", &filesystempb.GetWatcherEventsRequest{WatcherId: created.Msg.GetWatcherId()})
	for _, dir := range []string{"root/unseen", "one", "two"} {
		check(t, os.Mkdir(s.dir+"/"+dir, 0o755))
	}
	var names []string
	for len(names) < 2 {
		resp, err := s.Filesystem.GetWatcherEvents(t.Context(), poll)
		check(t, err)
		for _, change := range resp.Msg.GetEvents() {
			names = append(names, change.GetName())
		}
	}
	equal(t, "changes", strings.Join(names, " "), "one two")

	_, err = s.Filesystem.RemoveWatcher(t.Context(), as("", &filesystempb.RemoveWatcherRequest{WatcherId: created.Msg.GetWatcherId()}))
	check(t, err)
	_, err = s.Filesystem.GetWatcherEvents(t.Context(), poll)
	wantError(t, err, connect.CodeNotFound, "watcher")
}
