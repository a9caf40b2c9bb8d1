package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"paddock.dev/paddock/test/harness"
)

func TestAnUploadToAFullDiskLeavesTheOldFile(t *testing.T) {
	u := newCLIUser(t)
	u.must("create", "box", "--disk", "8Mi")
	u.sh("box", "mkdir /w; cd /w; echo precious >plain; cp plain linked; ln linked twin; cat /dev/zero >/fill 2>/dev/null || truncate -s -700K /fill")
	const listing = "cd /w; ls -A; cat plain linked"
	before, m := u.sh("box", listing), u.model(u.overHTTP(), "")
	large := strings.Repeat("x", 1<<20)
	local := t.TempDir() + "/large"
	u.check(os.WriteFile(local, []byte(large), 0o644))

	u.refuses("no space left", "cp", local, "box:/w/plain")
	for _, args := range []toolArgs{
		{"path": "/w/plain", "content": large},
		{"path": "/w/plain", "content": large, "append": true},
		{"path": "/w/new", "content": large},
		{"path": "/w/linked", "content": large[:500<<10]}, // It fits once, but not in the file as well.
	} {
		args["sandbox"] = "box"
		m.isTold("no space left", "write_file", args)
	}
	u.equal("the files", u.sh("box", listing), before)
}

func TestACopyThatIsCutOffLeavesNothing(t *testing.T) {
	u := newCLIUser(t)
	u.must("create", "box")
	u.sh("box", "mkdir /w; echo precious >/w/f")
	local := t.TempDir() + "/huge"
	u.check(os.WriteFile(local, nil, 0o644))
	u.check(os.Truncate(local, 64<<30))
	cp := u.command("cp", local, "box:/w/f")
	u.check(cp.Start())
	u.sh("box", "until [ -s /w/.paddock-* ]; do sleep 0.01; done")
	u.check(cp.Process.Kill())
	_ = cp.Wait() // It was killed.
	harness.Eventually(u, func() error {
		if got := u.sh("box", "ls -A /w; head -c 100 /w/f"); got != "f\nprecious" {
			return fmt.Errorf("the directory holds %q", got)
		}
		return nil
	})
}

func TestUploadsOverwriteWhatCannotBeRenamedOver(t *testing.T) {
	u := newCLIUser(t)
	u.apply(`{apiVersion: agents.x-k8s.io/v1beta1, kind: Sandbox, metadata: {name: box}, spec: {podTemplate: {spec: {
  runtimeClassName: paddock, volumes: [{name: v, emptyDir: {}}],
  initContainers: [{name: prepare, image: paddock.local/base, volumeMounts: [{name: v, mountPath: /v}],
    command: [sh, -ec, "mkdir /v/shut; echo old content >/v/shut/f; chmod 666 /v/shut/f; cp -p /v/shut/f /v/roots; cp /v/roots /v/private; chmod 644 /v/private"]}],
  containers: [{name: main, image: paddock.local/base, command: [sleep, infinity], volumeMounts: [{name: v, mountPath: /v}],
    securityContext: {runAsUser: 1000, readOnlyRootFilesystem: true}}]}}}}`)
	u.awaitCondition("sandbox/box", "Ready", "True")
	m := u.model(u.overHTTP(), "")
	for _, path := range []string{"/v/shut/f", "/v/roots"} {
		m.call("write_file", toolArgs{"sandbox": "box", "path": path, "content": "new"})
		u.equal(path, u.sh("box", "stat -c '%U %a' "+path+"; cat "+path), "root 666\nnew")
	}
	m.isTold("permission denied", "write_file", toolArgs{"sandbox": "box", "path": "/v/private", "content": "new"})

	local := t.TempDir() + "/f"
	u.check(os.WriteFile(local, []byte("copied"), 0o644))
	u.must("cp", local, "box:/v/shut/f")
	u.equal("the files", u.sh("box", "cat /v/shut/f /v/private; find /v -name '.paddock*'"), "copiedold content")
}
