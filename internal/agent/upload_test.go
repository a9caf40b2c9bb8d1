package agent_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/sys/unix"

	"paddock.dev/paddock/internal/agent/files"
	"paddock.dev/paddock/internal/agent/gen/filesystempb"
)

func zipped(t *testing.T, content string) string {
	var buf bytes.Buffer
	zw := gzip.NewWriter(&buf)
	_, _ = io.WriteString(zw, content)
	check(t, zw.Close())
	return buf.String()
}

func TestAFailedUploadChangesNothing(t *testing.T) {
	s := newSandbox(t)
	s.configure(s.dir + "/app")
	s.sh("printf precious >plain; cp plain linked; ln linked twin; ln -s plain symlink; ln -s absent dangling")
	const listing = "ls -A; cat plain linked"
	before := s.sh(listing)
	content := strings.Repeat("new content ", 50_000)
	packed := zipped(t, content)
	for _, name := range []string{"plain", "linked", "symlink", "dangling", "new"} {
		body, formType := form(t, name, content)
		cutForm, url := body.String()[:body.Len()/2], "/files?path="+s.dir+"/app/"+name
		for what, tc := range map[string]struct{ url, body, contentType, encoding string }{
			"a form that is cut short":    {url, cutForm, formType, ""},
			"gzip that is cut short":      {url, packed[:len(packed)/2], octetStream, "gzip"},
			"gzip with a wrong checksum":  {url, packed[:len(packed)-8] + "12345678", octetStream, "gzip"},
			"a form in gzip with one":     {url, zipped(t, body.String())[:len(zipped(t, body.String()))-8] + "12345678", formType, "gzip"},
			"the runtime's form, cut off": {"/runtime/upload", cutForm, formType, ""},
		} {
			status, _ := s.call("POST", tc.url, strings.NewReader(tc.body), "Content-Type", tc.contentType, "Content-Encoding", tc.encoding)
			equal(t, what+" to "+name, fmt.Sprint(status, s.sh(listing)), fmt.Sprint(http.StatusBadRequest, before))
		}
		for _, appending := range []bool{false, true} {
			err := files.Write(s.dir+"/app/"+name, strings.NewReader("short"), 6, appending)
			equal(t, "short input to "+name, fmt.Sprint(err != nil, s.sh(listing)), fmt.Sprint(true, before))
		}
	}

	body, sending := io.Pipe()
	go func() {
		resp, err := http.Post(s.url+"/files?path="+s.dir+"/app/plain", octetStream, io.MultiReader(body, iotest.ErrReader(io.ErrClosedPipe)))
		if err == nil {
			resp.Body.Close()
		}
	}()
	_, err := io.WriteString(sending, content)
	check(t, err)
	s.await("[ -s .paddock-upload-* ]")
	equal(t, "the file during an upload", readFile(t, s.dir+"/app/plain"), "precious")
	sending.Close()
	s.await("[ ! -e .paddock-upload-* ]")
	equal(t, "after a cut connection", s.sh(listing), before)
}

func TestTheClientsUploadIsWholeOrAbsent(t *testing.T) {
	s := newSandbox(t)
	path := s.dir + "/new/a&b"
	if s.Upload(t.Context(), path, io.MultiReader(strings.NewReader("part"), iotest.ErrReader(io.ErrClosedPipe))) == nil {
		t.Error("an upload whose content failed has succeeded")
	}
	if _, err := s.Download(t.Context(), path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("downloading it: %v", err)
	}
	check(t, s.Upload(t.Context(), path, strings.NewReader("whole")))
	content, err := s.Head(t.Context(), path, 100)
	check(t, err)
	equal(t, "the content", string(content), "whole")
}

func TestAnUploadKeepsWhatAWriteWould(t *testing.T) {
	s := newSandbox(t)
	s.configure(s.dir + "/app")
	s.sh(fmt.Sprintf(`mkdir -p deep/dir; for f in plain linked locked deep/target; do echo old and longer >$f; done
		chown %d:%d plain; chmod 2750 plain; chmod 444 locked; ln linked twin; ln -s deep/dir dir; ln -s ../target dir/up; ln -s made dangling`, guestUID, staffGID))
	check(t, unix.Setxattr(s.dir+"/app/plain", "user.colour", []byte("red"), 0))
	const describe = "stat -c '%n %F %a %u %g %h' plain linked locked dir/up dangling deep/target"
	before := s.sh(describe)
	for _, route := range []string{"/files", "/runtime/upload"} {
		prefix := map[string]string{"/files": s.dir + "/app/"}[route]
		for _, name := range []string{"plain", "linked", "locked", "dir/up", "dangling"} {
			body, formType := form(t, prefix+name, route)
			if status, reply := s.call("POST", route, body, "Content-Type", formType); status != http.StatusOK {
				t.Errorf("%s to %s: %d %s", route, name, status, reply)
			}
		}
		equal(t, "contents", s.sh("cat plain twin locked deep/target made"), strings.Repeat(route, 5))
		equal(t, "attributes", s.sh(describe), before)
		equal(t, "drafts", s.sh("find . -name '.paddock*'"), "")
	}
	colour := make([]byte, 3)
	_, err := unix.Getxattr(s.dir+"/app/plain", "user.colour", colour)
	equal(t, "an extended attribute", fmt.Sprintf("%s %v", colour, err), "red <nil>")
}

func TestAWatchSeesAReplacedFileAsAWrite(t *testing.T) {
	s := newSandbox(t)
	writeFile(t, s.dir+"/root/f", "old")
	stream, err := s.Filesystem.WatchDir(t.Context(), as("", &filesystempb.WatchDirRequest{Path: "~"}))
	check(t, err)
	stream.Receive()
	s.call("POST", "/files?path=f", strings.NewReader("new"), "Content-Type", octetStream)
	check(t, os.Mkdir(s.dir+"/root/end", 0o755))
	var seen []string
	for stream.Msg().GetFilesystem().GetName() != "end" && stream.Receive() {
		seen = append(seen, fmt.Sprint(stream.Msg().GetFilesystem().GetType(), " ", stream.Msg().GetFilesystem().GetName()))
	}
	equal(t, "events", strings.Join(seen, ", "), "EVENT_TYPE_WRITE f, EVENT_TYPE_CREATE end")
}
