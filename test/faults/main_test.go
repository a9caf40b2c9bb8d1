// Package faults tests what survives a full disk, damaged files, killed processes and a power cut,
// on one real "paddock up" that has a small filesystem to itself.
package faults

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"paddock.dev/paddock/test/harness"
)

const diskBytes = 1536 << 20

var paddock *harness.Paddock

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	if paddock, err = harness.New(); err != nil {
		return err
	}
	disk, err := os.MkdirTemp("", "paddock-disk-")
	if err != nil {
		return err
	}
	paddock.DataDir = filepath.Join(disk, "mount", "data")
	err = shell(`mkdir "$1"; truncate -s "$3" "$2"; mkfs.ext4 -q -m 0 "$2"`, mountPoint(), diskImage(), fmt.Sprint(diskBytes))
	if err = errors.Join(err, mountDisk()); err == nil {
		err = paddock.Start()
	}
	if err == nil && m.Run() != 0 {
		err = errors.New("the node's log ends:\n" + logTail("paddock-node"))
	}
	if closing := paddock.Close(false); closing != nil {
		return errors.Join(err, closing)
	}
	return errors.Join(err, unix.Unmount(mountPoint(), unix.MNT_DETACH), os.RemoveAll(disk))
}

func mountPoint() string { return filepath.Dir(paddock.DataDir) }
func diskImage() string  { return mountPoint() + ".img" }
func mountDisk() error   { return shell(`mount -o loop "$1" "$2"`, diskImage(), mountPoint()) }

func nodePath(parts ...string) string {
	return filepath.Join(paddock.DataDir, "node", filepath.Join(parts...))
}

func logTail(name string) string {
	text, _ := os.ReadFile(filepath.Join(paddock.DataDir, "logs", name+".log")) // It only adds to a message.
	return string(text[max(len(text)-4096, 0):])
}

func shell(script string, args ...string) error {
	if output, err := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", script, err, output)
	}
	return nil
}

// tenant runs commands in a namespace of its own.
type tenant struct {
	*testing.T
	namespace string
}

// newTenant's sandboxes and snapshots are off the disk by the end of the test.
func newTenant(t *testing.T) tenant {
	u := tenant{t, paddock.Namespace(t)}
	t.Cleanup(func() {
		u.kubectl("delete", "sandboxtemplates,sandboxes,pods,sandboxsnapshots,pvc", "--all")
		u.awaitEmpty(nodePath("volumes", "pvc-*"))
	})
	return u
}

func (u tenant) check(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u tenant) must(args ...string) string {
	u.Helper()
	return paddock.CLI(u, append([]string{"-n", u.namespace}, args...)...)
}

func (u tenant) refuses(cause string, args ...string) {
	u.Helper()
	if got := paddock.Run(u, "", "paddock", append([]string{"-n", u.namespace}, args...)...); got.Code == 0 || !strings.Contains(got.Stderr, cause) {
		u.Errorf("paddock %q: want a failure with %q, got %v", args, cause, got)
	}
}

func (u tenant) kubectl(args ...string) string {
	u.Helper()
	return paddock.Kubectl(u, append([]string{"-n", u.namespace}, args...)...)
}

func (u tenant) apply(manifest string) {
	u.Helper()
	paddock.Must(u, manifest, "kubectl", "-n", u.namespace, "apply", "-f", "-")
}

func (u tenant) field(object, path string) string {
	u.Helper()
	return u.kubectl("get", object, "-o", "jsonpath={"+path+"}")
}

func (u tenant) sh(sandbox, script string) string {
	u.Helper()
	return u.must("exec", sandbox, "--", "sh", "-ec", script)
}

// await waits until kubectl prints something that contains want.
func (u tenant) await(want string, args ...string) {
	u.Helper()
	harness.Eventually(u, func() error {
		if got := paddock.Run(u, "", "kubectl", append([]string{"-n", u.namespace}, args...)...); !strings.Contains(got.Stdout, want) {
			return fmt.Errorf("kubectl %q: want %q in %v", args, want, got)
		}
		return nil
	})
}

// awaitCondition waits until a Sandbox has a condition whose "status message" contains want.
func (u tenant) awaitCondition(sandbox, kind, want string) {
	u.Helper()
	u.await(want, "get", "sandbox/"+sandbox, "-o", fmt.Sprintf(`jsonpath={.status.conditions[?(@.type==%q)]['status','message']}`, kind))
}

func (u tenant) glob(pattern string) []string {
	u.Helper()
	paths, err := filepath.Glob(pattern)
	u.check(err)
	return paths
}

func (u tenant) awaitEmpty(patterns ...string) {
	u.Helper()
	harness.Eventually(u, func() error {
		for _, pattern := range patterns {
			if left := u.glob(pattern); len(left) > 0 {
				return fmt.Errorf("left behind: %q", left)
			}
		}
		return nil
	})
}

// remember gives a sandbox a secret in a process's memory and another in a file. It returns a check
// that the sandbox still has both.
func (u tenant) remember(sandbox string) (unchanged func()) {
	u.Helper()
	const recall = `cat /note /proc/$(cat /pid)/environ | sha256sum`
	was := u.sh(sandbox, `head -c 1M /dev/urandom >/note; SECRET=$(cat /proc/sys/kernel/random/uuid) sleep infinity >/dev/null 2>&1 &
		echo $! >/pid; until grep -q SECRET /proc/$!/environ; do sleep 0.01; done; `+recall)
	return func() {
		u.Helper()
		if now := u.sh(sandbox, recall); now != was {
			u.Errorf("the state of %s has changed from %s to %s", sandbox, was, now)
		}
	}
}

// pause returns the name and the directory of the snapshot.
func (u tenant) pause(sandbox string) (name, dir string) {
	u.Helper()
	u.must("pause", sandbox)
	name = u.field("sandbox/"+sandbox, `.metadata.annotations.paddock\.dev/pending-snapshot`)
	return name, nodePath("snapshots", u.field("sandboxsnapshot/"+name, ".metadata.uid"))
}
