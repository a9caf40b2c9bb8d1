package e2e

import (
	"fmt"
	"testing"
)

func TestRootsEditsToNameFilesAreKept(t *testing.T) {
	u := newCLIUser(t)
	u.must("create", "box")
	u.sh("box", `echo "127.0.0.9 queue.test" >>/etc/hosts; sed -i 's/\tbox$/& api.test/' /etc/hosts; echo "options rotate" >>/etc/resolv.conf`)
	u.must("pause", "box")
	u.must("resume", "box")
	u.must("snapshot", "box", "--name", "edited")
	u.must("create", "copy", "--from-snapshot", "edited")
	for _, name := range []string{"box", "copy"} {
		u.equal("names in "+name, u.sh(name, "echo $(getent hosts queue.test api.test; cat /etc/hostname; tail -1 /etc/resolv.conf)"),
			fmt.Sprintf("127.0.0.9 queue.test %s %s api.test %[2]s options rotate", u.pod(name).Status.PodIP, name))
	}

	u.sh("box", "rm /etc/hosts /etc/hostname; mkfifo /etc/hosts")
	u.must("pause", "box")
	u.must("resume", "box")
	u.sh("box", "test -p /etc/hosts; test ! -e /etc/hostname")
}

func TestAReadOnlyRootHasItsNameFiles(t *testing.T) {
	u := newCLIUser(t)
	u.apply(podManifest("fixed", "sleep infinity", "", "securityContext: {readOnlyRootFilesystem: true}"))
	u.awaitCondition("pod/fixed", "Ready", "True")
	u.equal("its address", u.kubectl("exec", "fixed", "--", "sh", "-ec", "! touch /etc/hosts; hostname -i"), u.pod("fixed").Status.PodIP)
}

// Debian's ping has the same capability on its file, and turns to the same kind of socket.
func TestAProgramThatAsksForRawSocketsRunsWithoutThem(t *testing.T) {
	const mark = `import os, shutil, struct, sys
os.setxattr(shutil.copy(sys.executable, "/ping"), "security.capability", struct.pack("<5I", 0x02000001, 1 << 13, 0, 0, 0))`
	const ping = `import socket
try: socket.socket(socket.AF_INET, socket.SOCK_RAW, 1)
except PermissionError:
    s = socket.socket(socket.AF_INET, socket.SOCK_DGRAM, 1)
    s.sendto(bytes([8, 0, 0, 0, 0, 0, 0, 1]) + b"echo", ("127.0.0.1", 0))
    print(s.recv(99)[8:].decode())`
	u := newCLIUser(t)
	u.must("create", "box")
	u.must("exec", "box", "--", "python3", "-c", mark)
	for _, uid := range []string{"0", "1000"} {
		u.equal("the reply to user "+uid, u.must("exec", "box", "--", "setpriv", "--reuid", uid, "/ping", "-c", ping), "echo")
	}
}
