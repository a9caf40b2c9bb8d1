package session

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"connectrpc.com/connect"
	"github.com/moby/sys/user"
	"golang.org/x/sys/unix"

	"paddock.dev/paddock/internal/agent/wire"
)

// Accounts is a directory that holds passwd and group files, as /etc does. They are read afresh
// for each call, since a sandbox may add users at any time.
type Accounts string

// User is who a process runs as, and who owns the files that a call makes.
type User struct {
	// Name is empty if the agent's own user has no account.
	Name string
	Home string
	// Credential is nil for the agent's own user, who needs no switch.
	Credential *syscall.Credential
}

// Abs resolves a path that is relative, or starts with ~, against the user's home.
func (u User) Abs(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	if path == "~" || strings.HasPrefix(path, "~/") {
		path = path[1:]
	}
	return filepath.Join(u.Home, path)
}

// own returns the agent's user. An image need not have an account for it, or any at all.
func (a Accounts) own() User {
	uid := os.Geteuid()
	found, _ := parse(a.passwd(), user.ParsePasswdFilter, func(u user.User) bool { return u.Uid == uid })
	if len(found) == 0 {
		return User{Home: "/"}
	}
	return User{Name: found[0].Name, Home: filepath.Join("/", found[0].Home)}
}

// lookup finds a user by name or number, and checks that the agent can act as them.
func (a Accounts) lookup(name string) (User, error) {
	found, err := parse(a.passwd(), user.ParsePasswdFilter, func(u user.User) bool {
		return u.Name == name || strconv.Itoa(u.Uid) == name
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return User{}, fmt.Errorf("looking up user %q: %w", name, err)
	}
	if len(found) == 0 {
		return User{}, wire.Errorf(connect.CodeUnauthenticated, "user %q is not in %s", name, a.passwd())
	}
	account := found[0]
	u := User{Name: account.Name, Home: filepath.Join("/", account.Home)}
	if account.Uid == os.Geteuid() {
		return u, nil
	}
	if !maySwitchUser() {
		return User{}, wire.Errorf(connect.CodePermissionDenied,
			"cannot act as user %q: the container runs as uid %d without the SETUID and SETGID capabilities", name, os.Geteuid())
	}
	groups, err := parse(a.group(), user.ParseGroupFilter, func(g user.Group) bool { return slices.Contains(g.List, account.Name) })
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return User{}, fmt.Errorf("looking up the groups of user %q: %w", name, err)
	}
	u.Credential = &syscall.Credential{Uid: uint32(account.Uid), Gid: uint32(account.Gid), Groups: []uint32{uint32(account.Gid)}}
	for _, g := range groups {
		u.Credential.Groups = append(u.Credential.Groups, uint32(g.Gid))
	}
	return u, nil
}

// Names returns the names of users and of groups by their numbers, as far as they can be read.
func (a Accounts) Names() (users, groups map[uint32]string) {
	users, groups = map[uint32]string{}, map[uint32]string{}
	accounts, _ := parse(a.passwd(), user.ParsePasswdFilter, nil)
	for _, u := range slices.Backward(accounts) { // The first of two entries wins.
		users[uint32(u.Uid)] = u.Name
	}
	entries, _ := parse(a.group(), user.ParseGroupFilter, nil)
	for _, g := range slices.Backward(entries) {
		groups[uint32(g.Gid)] = g.Name
	}
	return users, groups
}

// parse returns the entries of a file that pass keep, or all if that is nil.
func parse[E any](path string, read func(io.Reader, func(E) bool) ([]E, error), keep func(E) bool) ([]E, error) {
	// Without the flag, os makes four system calls in a vain attempt to poll the file.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return read(f, keep)
}

func (a Accounts) passwd() string { return filepath.Join(string(a), "passwd") }
func (a Accounts) group() string  { return filepath.Join(string(a), "group") }

func maySwitchUser() bool {
	const needed = 1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID
	var caps [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &caps[0])
	return err == nil && caps[0].Effective&needed == needed
}
