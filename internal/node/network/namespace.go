package network

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

const threadNamespace = "/proc/thread-self/ns/net"

// onThread runs f on a thread that enter has moved to another network namespace. The thread is
// brought back and not ended, since its end would signal children that asked for Pdeathsig.
func onThread(enter, f func() error) error {
	done := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		home, err := os.Open(threadNamespace)
		if err != nil {
			runtime.UnlockOSThread()
			done <- err
			return
		}
		if err = enter(); err == nil {
			err = f()
		}
		if setns(home) == nil {
			runtime.UnlockOSThread()
		}
		home.Close()
		done <- err
	}()
	return <-done
}

func setns(ns *os.File) error {
	return os.NewSyscallError("setns", unix.Setns(int(ns.Fd()), unix.CLONE_NEWNET))
}

func inNamespace(ns *os.File, f func() error) error {
	return onThread(func() error { return setns(ns) }, f)
}

func inNewNamespace(f func() error) error {
	return onThread(func() error { return os.NewSyscallError("unshare", unix.Unshare(unix.CLONE_NEWNET)) }, f)
}

// EmptyNamespace returns a new network namespace that has no link.
func EmptyNamespace() (ns *os.File, err error) {
	err = inNewNamespace(func() (err error) { ns, err = os.Open(threadNamespace); return err })
	return ns, err
}

// isPinned reports whether a namespace is mounted at path.
func isPinned(path string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(path, &stat) == nil && stat.Type == unix.NSFS_MAGIC
}

// pinNew mounts a new namespace at path.
func pinNew(path string) error {
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return err
	}
	return inNewNamespace(func() error {
		return os.NewSyscallError("mount", unix.Mount(threadNamespace, path, "", unix.MS_BIND, ""))
	})
}

func unpin(path string) error {
	if isPinned(path) {
		if err := unix.Unmount(path, unix.MNT_DETACH); err != nil {
			return fmt.Errorf("unmounting %s: %w", path, err)
		}
	}
	return ignore(os.Remove(path), fs.ErrNotExist)
}

// lockHost keeps other Paddocks from changing the host's network until the result is closed. The
// lock is on the host's namespace itself, which is the one file that they all share.
func lockHost() (*os.File, error) {
	host, err := os.Open(threadNamespace)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(host.Fd()), unix.LOCK_EX); err != nil {
		host.Close()
		return nil, fmt.Errorf("locking the host's network: %w", err)
	}
	return host, nil
}

// sysctl sets a key under /proc/sys/net in the calling thread's namespace.
func sysctl(key, value string) error {
	return os.WriteFile("/proc/sys/net/"+key, []byte(value), 0)
}

// disableIPv6 takes a link's name, or "default" for links to come. A kernel may have no IPv6.
func disableIPv6(link string) error {
	return ignore(sysctl("ipv6/conf/"+link+"/disable_ipv6", "1"), fs.ErrNotExist)
}

func ignore(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}
