package e2e

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"paddock.dev/paddock/test/harness"
)

// createBystander makes a sandbox with a file, and a process that is larger than a shell.
func (u cliUser) createBystander(name string, heapMiB int, flags ...string) (isWhole func()) {
	u.Helper()
	u.must(append([]string{"create", name}, flags...)...)
	u.must("exec", name, "--", "sh", "-c", `echo work >/root/f; setsid python3 -c "$0" "$1" >/dev/null 2>&1 &`, counter, fmt.Sprint(heapMiB))
	identity, count := u.awaitCounter(name), 1
	return func() {
		u.Helper()
		count++
		u.equal("the file of "+name, u.sh(name, "cat /root/f"), "work")
		u.equal("answer of "+name, u.must("exec", name, "--", "timeout", "20", "bash", "-c", "cat </dev/tcp/127.0.0.1/8000"), fmt.Sprint(identity, " ", count))
	}
}

const hogImports = "import ctypes, fcntl, mmap, os, socket, threading, time\nM = 1 << 20\n"

// hogs take memory until they are killed, each in another way.
var hogs = []struct{ name, python string }{
	{"a heap", `x = [b'x' * M for _ in range(1 << 20)]`},
	{"pages that were mapped long before", `m = mmap.mmap(-1, 8192 * M, mmap.MAP_PRIVATE)
for step in 2 * M, 4096:
    for i in range(0, len(m), step): m[i] = 1`},
	{"a populated mapping", `m = mmap.mmap(-1, 8192 * M, mmap.MAP_PRIVATE | mmap.MAP_POPULATE); time.sleep(60)`},
	{"a shared mapping", `m = mmap.mmap(-1, 8192 * M)
for i in range(0, len(m), 4096): m[i] = 1`},
	{"one read", `open('/dev/zero', 'rb', 0).readinto(mmap.mmap(-1, 2000 * M, mmap.MAP_PRIVATE)); time.sleep(60)`},
	{"one write to a memfd", `os.write(os.memfd_create('m'), mmap.mmap(-1, 2000 * M, mmap.MAP_PRIVATE)); time.sleep(60)`},
	{"small writes to a memfd", `f = os.memfd_create('m')
while True: os.write(f, b'x' * M)`},
	{"sendfile to a memfd", `with open('/sparse', 'w+') as f: f.truncate(2000 * M); os.sendfile(os.memfd_create('m'), f.fileno(), 0, 2000 * M)
time.sleep(60)`},
	{"fallocate of a memfd", `os.posix_fallocate(os.memfd_create('m'), 0, 8192 * M); time.sleep(60)`},
	{"System V segments", `c = ctypes.CDLL(None); c.shmat.restype = ctypes.c_void_p
while True:
    at = c.shmat(c.shmget(0, 4 * M, 0o600), None, 0); ctypes.memset(at, 1, 4 * M); c.shmdt(ctypes.c_void_p(at))`},
	{"a segment that another has made", `c = ctypes.CDLL(None); c.shmat.restype = ctypes.c_void_p
ctypes.memset(c.shmat(int(os.popen('ipcmk -M 1G').read().split()[-1]), None, 0), 1, 1024 * M)`},
	{"pipes", `while True: os.write(os.pipe()[1], b'x' * 65536)`},
	{"threads", `for _ in range(16): threading.Thread(target=open('/dev/zero', 'rb', 0).readinto, args=[mmap.mmap(-1, 1000 * M, mmap.MAP_PRIVATE)]).start()
time.sleep(60)`},
}

func TestMemoryHogDiesAlone(t *testing.T) {
	u := newCLIUser(t)
	isWhole := u.createBystander("box", 30, "--memory", "256Mi")
	for _, hog := range hogs {
		got := u.run("", "exec", "box", "--", "python3", "-c", hogImports+hog.python)
		if got.Code != 137 || !strings.Contains(got.Stderr, `("python3") was killed`) || !strings.Contains(got.Stderr, "memory limit is 256 MiB") {
			t.Errorf("%s: want 137 and the limit, got %v", hog.name, got)
		}
		isWhole()
		u.must("exec", "box", "--", "python3", "-c", `x = b'x' * (180 << 20)`) // All of it has come back.
		if t.Failed() {
			t.Fatalf("after %s:\n%s", hog.name, u.sh("box", "dmesg"))
		}
	}
	if got := u.run("", "exec", "box", "--", "sh", "-c", "kill -9 $$"); got.Code != 137 || got.Stderr != "" {
		t.Errorf("a command that was killed for another reason: %v", got)
	}
}

func TestMemoryHogsAtOnce(t *testing.T) {
	u := newCLIUser(t)
	isWhole := u.createBystander("box", 20, "--memory", "128Mi")
	for _, hog := range []string{"tail /dev/zero", "dd if=/dev/zero of=/dev/null bs=1G"} {
		got := u.run("", "exec", "box", "--", "sh", "-c", `for i in $(seq 20); do $0 & all="$all $!"; done; for p in $all; do wait $p; echo $?; done >/codes; uniq -c /codes | xargs`, hog)
		if strings.TrimSpace(got.Stdout) != "20 137" || !strings.Contains(got.Stderr, "128 MiB (and 19 more killed)") {
			t.Errorf("20 of %q: %v", hog, got)
		}
		isWhole()
	}
}

func TestMemoryHogGoesBeforeTheSandboxsOwnCommand(t *testing.T) {
	u := newCLIUser(t)
	identity := u.createCounter("box", 100, "--memory", "128Mi")
	if got := u.run("", "exec", "box", "--", "tail", "/dev/zero"); got.Code != 137 {
		t.Errorf("a hog that is smaller than the command: %v", got)
	}
	u.counts("box", identity, 2)
}

func TestMemoryHogLeavesTheSegmentOfAnEarlierProcessWithItsPID(t *testing.T) {
	u := newCLIUser(t)
	u.must("create", "box", "--memory", "64Mi")
	// Each is the second process of a new PID namespace.
	u.must("exec", "box", "--", "unshare", "-Urpf", "sh", "-c", "ipcmk -M 1M; exit")
	if got := u.run("", "exec", "box", "--", "unshare", "-Urpf", "sh", "-c", "tail /dev/zero; exit"); got.Code != 137 {
		t.Fatalf("the hog: %v", got)
	}
	u.must("exec", "box", "--", "ipcrm", "-m", "1")
}

// mountTmpfs stands in for mount(8), which the base image lacks.
const mountTmpfs = `python3 -c "import ctypes; assert ctypes.CDLL(None).mount(b\"none\", b\"/mnt\", b\"tmpfs\", 0, None) == 0"`

func TestMemoryInFilesGivesENOSPC(t *testing.T) {
	u := newCLIUser(t)
	isWhole := u.createBystander("box", 50, "--memory", "128Mi")
	for _, fill := range []struct{ script, cleanUp string }{
		{"cat /dev/zero >/dev/shm/big", "rm /dev/shm/big"},
		{"fallocate -l 120M /dev/shm/big", "rm /dev/shm/big"},
		{"cat /dev/zero >/dev/big", "rm /dev/big"},
		{`unshare -Urm sh -ec '` + mountTmpfs + `; cat /dev/zero >/mnt/big'`, "test ! -e /mnt/big"},
	} {
		if got := u.run("", "exec", "box", "--", "sh", "-c", fill.script); got.Code != 1 || !strings.Contains(got.Stderr, "No space left on device") {
			t.Errorf("%s: %v", fill.script, got)
		}
		isWhole()
		u.sh("box", fill.cleanUp+"; head -c 40M /dev/zero >/dev/shm/small; rm /dev/shm/small")
	}

	// Each file takes some of the kernel's memory, wherever its contents are.
	u.must("create", "files", "--memory", "32Mi")
	makeFiles := func(dir string) int {
		got := u.run("", "exec", "files", "--", "perl", "-e", `$d = shift; $n = 1; mkdir $d and do { $n++ while open F, ">$d/$n" }; print $n - 1; die "$!\n"`, dir)
		count, err := strconv.Atoi(got.Stdout)
		if err != nil || !strings.Contains(got.Stderr, "No space left on device") {
			t.Errorf("making files without end: %v", got)
		}
		return count
	}
	before := makeFiles("/t")
	u.must("pause", "files")
	u.must("resume", "files")
	// The kernel sees its heap grow only at a garbage collection, so it admits some more.
	if more := makeFiles("/u"); more > before/2 {
		t.Errorf("a sandbox that had room for %d files made %d more after a resume", before, more)
	}
	u.sh("files", "rm -rf /t /u; until touch /more; do sleep 0.1; done")
}

func TestMemoryOfACaptureIsNotTheWorkloads(t *testing.T) {
	u := newCLIUser(t)
	isWhole := u.createBystander("full", 60, "--memory", "128Mi", "--cpu", "900m")
	u.must("exec", "full", "--", "perl", "-e", `for (1..40000) { mkdir $d = "/root/t" . int($_ / 100); open F, ">$d/$_" or die $! }`)
	limits := u.cgroupLimits("full")
	u.must("snapshot", "full")
	isWhole()
	u.must("pause", "full")
	u.must("resume", "full")
	isWhole()
	u.equal("files", u.sh("full", "find /root/t* -type f | wc -l"), "40000")
	u.must("snapshot", "full")
	u.equal("the cgroup's limits afterwards", u.cgroupLimits("full"), limits)
	u.equal("the cgroup's limits", limits, fmt.Sprint(2*(128+48)<<20+1<<30, " 90000"))
	if got := u.run("", "exec", "full", "--", "tail", "/dev/zero"); got.Code != 137 || !strings.Contains(got.Stderr, "limit is 128 MiB") {
		t.Errorf("a hog after a restore: %v", got)
	}
}

func (u cliUser) cgroupLimits(sandbox string) string {
	u.Helper()
	uid := string(u.pod(sandbox).UID)
	return firstWord(u.T, "/sys/fs/cgroup/paddock/"+uid+"/memory.max", "/sys/fs/cgroup/memory/paddock/"+uid+"/memory.limit_in_bytes") + " " +
		firstWord(u.T, "/sys/fs/cgroup/paddock/"+uid+"/cpu.max", "/sys/fs/cgroup/cpu/paddock/"+uid+"/cpu.cfs_quota_us")
}

// firstWord reads whichever of the files exists.
func firstWord(t *testing.T, paths ...string) string {
	t.Helper()
	text, err := os.ReadFile(append(glob(t, paths...), paths[0])[0])
	if err != nil {
		t.Fatal(err)
	}
	return strings.Fields(string(text))[0]
}

func TestMemoryHogIsNamedToAModel(t *testing.T) {
	u := newCLIUser(t)
	u.must("create", "box", "--memory", "64Mi")
	got := u.model(u.overStdio(), "").shell("box", "tail /dev/zero")
	if got.ExitCode == nil || *got.ExitCode != 137 || !strings.Contains(got.Stderr, "memory limit is 64 MiB") {
		t.Errorf("got %+v", got)
	}
}

func TestMemoryOfTheNodeRunsOut(t *testing.T) {
	u := newCLIUser(t)
	var areWhole []func()
	for i := range 3 {
		areWhole = append(areWhole, u.createBystander(fmt.Sprint("box", i), 20))
	}
	identity := u.createCounter("largest", 300)
	pausedIdentity := u.createCounter("paused", 500)
	u.must("pause", "paused")
	total := glob(t, "/sys/fs/cgroup/paddock/memory.max", "/sys/fs/cgroup/memory/paddock/memory.limit_in_bytes")[0]
	usual := firstWord(t, total)
	u.check(os.WriteFile(total, []byte(strconv.Itoa(1200<<20)), 0))
	t.Cleanup(func() { u.check(os.WriteFile(total, []byte(usual), 0)) })
	time.Sleep(1500 * time.Millisecond) // A node that had plenty of room looks once a second.

	results := make(chan harness.Result)
	for i := range areWhole {
		go func() { results <- u.run("", "exec", fmt.Sprint("box", i), "--", "tail", "/dev/zero") }()
	}
	for range areWhole {
		if got := <-results; got.Code != 137 || !strings.Contains(got.Stderr, "the node has run out of memory") {
			t.Errorf("a hog within its own limit: %v", got)
		}
	}
	for _, isWhole := range areWhole {
		isWhole()
	}
	u.counts("largest", identity, 2)
	if got := u.run("", "resume", "paused"); got.Code == 0 || !strings.Contains(got.Stderr, "the node is out of memory") {
		t.Errorf("a resume that does not fit: %v", got)
	}
	u.await("because the node ran out of memory", "get", "events")

	u.run("", "exec", "box0", "--", "sh", "-c", "cat /dev/zero >/dev/shm/big")
	u.equal("the file of the sandbox that filled /dev/shm", u.sh("box0", "rm /dev/shm/big; cat /root/f"), "work")
	areWhole[1]()
	areWhole[2]()

	u.must("rm", "largest")
	u.must("resume", "paused")
	u.counts("paused", pausedIdentity, 2)
}
