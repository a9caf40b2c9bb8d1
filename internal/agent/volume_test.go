package agent_test

import (
	"strings"
	"testing"
)

func TestVolumeContent(t *testing.T) {
	s := newSandbox(t)
	writeFile(t, s.dir+"/outside", "secret")
	s.sh("cd " + s.dir + "; mkdir volume; ln -s ../outside volume/up; ln -s $PWD volume/abs; mkfifo volume/pipe")
	for _, step := range []struct {
		call, body string
		status     int
		reply      string
	}{
		{"PUT file?path=/a/b", "x", 404, ""},
		{"PUT file?path=/a/b&force=true&mode=384&gid=5", "one", 201, `"gid":5,"mode":384`},
		{"GET path?path=a", "", 200, `"type":"directory","uid":1000`},
		{"PUT file?path=/a/b", "two", 409, "force"},
		{"GET file?path=/../a/b", "", 200, "one"},
		{"PUT file?path=/a/b&force=true", "two", 201, `"gid":1000,"mode":420`},
		{"PUT file?path=/a&force=true", "x", 409, ""},
		{"PATCH path?path=/a/b", `{"uid": 7}`, 200, `"size":3,"type":"file","uid":7`},
		{"PATCH path?path=/a/b", `{"mode": 2541}`, 200, `"gid":1000,"mode":2541`},
		{"PATCH path?path=/a/b", `{"owner": 7}`, 400, "owner"},
		{"POST dir?path=/a", "", 409, ""},
		{"POST dir?path=/a&force=true", "", 201, ""},
		{"POST dir?path=/a/c/d&force=true", "", 201, `"mode":493`},
		{"GET dir?path=/&depth=3", "", 200, `"path":"/a/c/d"`},
		{"GET dir?path=/&depth=x", "", 400, "depth"},
		{"GET dir?path=/a/b", "", 404, ""},
		{"GET file?path=/a", "", 400, ""},
		{"GET file?path=/pipe", "", 400, "regular"},
		{"GET path?path=/up", "", 200, `"target":"../outside"`},
		{"GET file?path=/up", "", 404, ""},
		{"GET dir?path=/abs", "", 404, ""},
		{"PATCH path?path=/up", `{"mode": 0}`, 404, ""},
		{"PUT file?path=/abs/outside&force=true", "x", 404, ""},
		{"PUT file?path=/up&force=true", "x", 201, `"type":"file"`},
		{"DELETE path?path=/abs/outside", "", 404, ""},
		{"DELETE path?path=/", "", 400, "root"},
		{"DELETE path?path=/a", "", 204, ""},
		{"DELETE path?path=/a", "", 404, ""},
	} {
		method, route, _ := strings.Cut(step.call, " ")
		if status, reply := s.call(method, "/volume/"+route, strings.NewReader(step.body)); status != step.status || !strings.Contains(reply, step.reply) {
			t.Errorf("%s: got %d %s, want %d with %s", step.call, status, reply, step.status, step.reply)
		}
	}
	equal(t, "what is left", s.sh("cd "+s.dir+"; ls -A volume; stat -c %a outside; cat outside"), "abs\npipe\nup\n644\nsecret")
}
