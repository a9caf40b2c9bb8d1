package agent_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"os"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"paddock.dev/paddock/internal/agent/gen/filesystempb"
)

const octetStream = "application/octet-stream"

// form returns a multipart body and its type. Files come as names and contents in turn.
func form(t *testing.T, files ...string) (*bytes.Buffer, string) {
	var body bytes.Buffer
	w := multipart.NewWriter(&body)
	for i := 0; i < len(files); i += 2 {
		part, err := w.CreateFormFile("file", files[i])
		check(t, err)
		_, _ = io.WriteString(part, files[i+1])
	}
	check(t, w.Close())
	return &body, w.FormDataContentType()
}

func (s *sandbox) stat(path string) *filesystempb.EntryInfo {
	s.t.Helper()
	resp, err := s.Filesystem.Stat(s.t.Context(), as("", &filesystempb.StatRequest{Path: path}))
	check(s.t, err)
	return resp.Msg.GetEntry()
}

func TestBatchUpload(t *testing.T) {
	s := newSandbox(t)
	big := strings.Repeat("0123456789", 100_000)
	body, contentType := form(t, "a/b/one.txt", big, s.dir+"/two", "")
	status, reply := s.call("POST", "/files?username=guest", body, "Content-Type", contentType, "X-Metadata-Author", "Ada")
	equal(t, "status", status, http.StatusOK)
	equal(t, "reply", strings.ReplaceAll(reply, s.dir, ""), `[{"name":"one.txt","type":"file","path":"/guest/a/b/one.txt","metadata":{"author":"Ada"}},`+
		`{"name":"two","type":"file","path":"/two","metadata":{"author":"Ada"}}]`+"\n")
	path := s.dir + "/guest/a/b/one.txt"
	equal(t, "the content is whole", readFile(t, path) == big, true)
	equal(t, "a new parent's owner", s.stat(s.dir+"/guest/a").GetOwner(), "guest")
	equal(t, "an old parent's owner", s.stat(s.dir).GetOwner(), "root")

	check(t, os.Chmod(path, 0o750))
	want := &filesystempb.EntryInfo{
		Name: "one.txt", Path: path, Type: filesystempb.FileType_FILE_TYPE_FILE, Size: int64(len(big)),
		Mode: 0o750, Permissions: "-rwxr-x---", Owner: "guest", Group: "guests", Metadata: map[string]string{"author": "Ada"},
	}
	compare := func() {
		t.Helper()
		if diff := cmp.Diff(want, s.stat(path), protocmp.Transform(), protocmp.IgnoreFields(want, "modified_time")); diff != "" {
			t.Error(diff)
		}
	}
	compare()

	var zipped bytes.Buffer
	zw := gzip.NewWriter(&zipped)
	_, _ = io.WriteString(zw, "short")
	check(t, zw.Close())
	s.call("POST", "/files?path="+path, &zipped, "Content-Type", octetStream, "Content-Encoding", "gzip")
	want.Size, want.Metadata = 5, nil
	compare()
}

func TestDownload(t *testing.T) {
	s := newSandbox(t)
	writeFile(t, s.dir+"/guest/f", "0123456789")
	const file = "/files?username=guest&path=~/f"
	for _, tc := range []struct {
		url     string
		headers []string
		want    string
	}{
		{file, []string{"Accept-Encoding", "gzip, deflate"}, "200 0123456789"},
		{file, []string{"Range", "bytes=2-4", "Accept-Encoding", "gzip"}, "206 234"},
		{"/files?path=/proc/sys/kernel/ostype", nil, "200 Linux\n"},
	} {
		status, body := s.call("GET", tc.url, nil, tc.headers...)
		equal(t, tc.url, fmt.Sprint(status, " ", body), tc.want)
	}
	_, body := s.call("GET", file, nil, "Accept-Encoding", "gzip")
	zr, err := gzip.NewReader(strings.NewReader(body))
	check(t, err)
	content, err := io.ReadAll(zr)
	check(t, err)
	equal(t, "unzipped", string(content), "0123456789")
}

func TestBadTransfers(t *testing.T) {
	s := newSandbox(t)
	s.sh("cd " + s.dir + "/root; mkfifo pipe; mkdir dir; printf precious >f")
	two, formType := form(t, "a", "1", "b", "2")
	whole, cutType := form(t, "cut", "some content")
	for _, tc := range []struct {
		method, query, body string
		headers             []string
		status              int
		mention             string
	}{
		{"GET", "", "", nil, 400, "no path"},
		{"GET", "path=missing", "", nil, 404, "missing"},
		{"GET", "path=f/x", "", nil, 404, "f/x"},
		{"GET", "path=dir", "", nil, 400, "is a directory"},
		{"GET", "path=pipe", "", nil, 400, "not a regular file"},
		{"GET", "path=f&username=nemo", "", nil, 401, "nemo"},
		{"POST", "", "", nil, 400, "no path"},
		{"POST", "path=dir", "", nil, 400, "is a directory"},
		{"POST", "path=pipe", "", nil, 400, "not a regular file"},
		{"POST", "path=f/x", "", nil, 400, "not a directory"},
		{"POST", "path=f", "", []string{"Content-Type", "text/plain"}, 400, "text/plain"},
		{"POST", "path=f", "this is no gzip stream", []string{"Content-Encoding", "gzip"}, 400, "gzip"},
		{"POST", "path=f", "", []string{"Content-Encoding", "br"}, 400, "not supported"},
		{"POST", "path=f", "", []string{"X-Metadata-K", "é"}, 400, "ASCII"},
		{"POST", "path=f", "", []string{"X-Metadata-K", strings.Repeat("v", 4096)}, 400, "4096"},
		{"POST", "path=g", two.String(), []string{"Content-Type", formType}, 400, "one file"},
		{"POST", "", whole.String()[:whole.Len()-70], []string{"Content-Type", cutType}, 400, "unexpected EOF"},
	} {
		status, reply := s.call(tc.method, "/files?"+tc.query, strings.NewReader(tc.body), append([]string{"Content-Type", octetStream}, tc.headers...)...)
		if status != tc.status || !strings.Contains(reply, tc.mention) || !strings.Contains(reply, fmt.Sprintf(`"code":%d`, tc.status)) {
			t.Errorf("%s %s: got %d %s, want %d with %q", tc.method, tc.query, status, reply, tc.status, tc.mention)
		}
	}
	equal(t, "the file after refused uploads", readFile(t, s.dir+"/root/f"), "precious")
}

func TestListDir(t *testing.T) {
	s := newSandbox(t)
	s.sh("cd " + s.dir + `/root; mkdir -p d/e; touch d/e/f "$(printf 'x\377')"; ln -s d link; ln -s nowhere lost; mkfifo pipe`)
	rest := " link:DIRECTORY>/d lost:SYMLINK>nowhere pipe:FILE x\uFFFD:FILE"
	for depth, want := range map[uint32]string{0: "d:DIRECTORY" + rest, 2: "d:DIRECTORY d/e:DIRECTORY" + rest} {
		resp, err := s.Filesystem.ListDir(t.Context(), as("", &filesystempb.ListDirRequest{Path: ".", Depth: depth}))
		check(t, err)
		var got []string
		for _, e := range resp.Msg.GetEntries() {
			line := strings.TrimPrefix(e.GetPath(), s.dir+"/root/") + ":" + strings.TrimPrefix(e.GetType().String(), "FILE_TYPE_")
			if e.GetIsSymlink() {
				line += ">" + strings.TrimPrefix(e.GetSymlinkTarget(), s.dir+"/root")
			}
			got = append(got, line)
		}
		equal(t, "listing", strings.Join(got, " "), want)
	}
}

func TestArrangingFiles(t *testing.T) {
	s := newSandbox(t)
	writeFile(t, s.dir+"/guest/f", "")
	for _, step := range []struct {
		call string
		want connect.Code // Zero for success.
	}{
		{"mkdir a/b", 0},
		{"mkdir a/b", connect.CodeAlreadyExists},
		{"mkdir f", connect.CodeInvalidArgument},
		{"list f", connect.CodeInvalidArgument},
		{"list missing", connect.CodeNotFound},
		{"stat f/x", connect.CodeNotFound},
		{"move missing litter/x", connect.CodeNotFound},
		{"stat litter", connect.CodeNotFound},
		{"move a new/c", 0},
		{"stat new/c/b", 0},
		{"remove ", connect.CodeInvalidArgument},
		{"remove new", 0},
		{"remove new", 0},
		{"stat new", connect.CodeNotFound},
	} {
		var err error
		switch arg := strings.Split(step.call, " "); arg[0] {
		case "mkdir":
			_, err = s.Filesystem.MakeDir(t.Context(), as("guest", &filesystempb.MakeDirRequest{Path: arg[1]}))
		case "list":
			_, err = s.Filesystem.ListDir(t.Context(), as("guest", &filesystempb.ListDirRequest{Path: arg[1]}))
		case "stat":
			_, err = s.Filesystem.Stat(t.Context(), as("guest", &filesystempb.StatRequest{Path: arg[1]}))
		case "move":
			_, err = s.Filesystem.Move(t.Context(), as("guest", &filesystempb.MoveRequest{Source: arg[1], Destination: arg[2]}))
		case "remove":
			_, err = s.Filesystem.Remove(t.Context(), as("guest", &filesystempb.RemoveRequest{Path: arg[1]}))
		}
		if (err == nil) != (step.want == 0) || err != nil && connect.CodeOf(err) != step.want {
			t.Errorf("%s: got %v, want %v", step.call, err, step.want)
		}
	}
}
