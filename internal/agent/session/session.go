// Package session decides who a process runs as, where, and in what environment.
package session

import (
	"cmp"
	"maps"
	"os"
	"strings"
	"sync"

	"connectrpc.com/connect"

	"paddock.dev/paddock/internal/agent/wire"
)

// defaultPath is the PATH of a container that sets none.
const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Defaults is one layer of settings. Empty fields set nothing.
type Defaults struct {
	Env  map[string]string
	User string
	Dir  string
}

// Profile is what a process inherits. Each caller gets its own to change.
type Profile struct {
	User User
	Env  map[string]string
	Dir  string
}

// Settings holds the container's defaults, which its node sets, and above them the session's,
// which its owner sets.
type Settings struct {
	Accounts Accounts

	mu                 sync.Mutex
	container, session Defaults
	id                 string
}

// Configure replaces the container's environment, given as NAME=value, and working directory.
func (s *Settings) Configure(environ []string, dir string) {
	env := make(map[string]string, len(environ))
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.container = Defaults{Env: env, Dir: dir}
}

// SetSession replaces the session's defaults, unless they would make every later call fail.
func (s *Settings) SetSession(id string, d Defaults) error {
	if err := CheckEnv(d.Env); err != nil {
		return err
	}
	if d.Dir != "" && !strings.HasPrefix(d.Dir, "/") {
		return wire.Errorf(connect.CodeInvalidArgument, "working directory %q is not an absolute path", d.Dir)
	}
	if d.User != "" {
		if _, err := s.Accounts.lookup(d.User); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.id, s.session = id, d
	return nil
}

// ID returns the name of the session, or "".
func (s *Settings) ID() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.id
}

// OverSession returns d with the session's defaults wherever d sets none.
func (s *Settings) OverSession(d Defaults) Defaults {
	_, session := s.layers()
	env := map[string]string{}
	maps.Copy(env, session.Env)
	maps.Copy(env, d.Env)
	return Defaults{Env: env, User: cmp.Or(d.User, session.User), Dir: cmp.Or(d.Dir, session.Dir)}
}

// CheckEnv refuses variables that an environment cannot hold. It never quotes a value.
func CheckEnv(env map[string]string) error {
	for name, value := range env {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(value, "\x00") {
			return wire.Errorf(connect.CodeInvalidArgument,
				"environment variable %q: a name cannot be empty or hold '=', and neither it nor its value can hold NUL", name)
		}
	}
	return nil
}

// Command returns the profile of the container's command, which the session does not touch.
func (s *Settings) Command() Profile {
	container, _ := s.layers()
	return containerProfile(container, s.Accounts.own())
}

// Exec returns the command's profile with the session's environment added.
func (s *Settings) Exec() Profile {
	container, session := s.layers()
	p := containerProfile(container, s.Accounts.own())
	maps.Copy(p.Env, session.Env)
	return p
}

// User returns the named user, or the default one for "".
func (s *Settings) User(name string) (User, error) {
	_, session := s.layers()
	if name = cmp.Or(name, session.User); name != "" {
		return s.Accounts.lookup(name)
	}
	return s.Accounts.own(), nil
}

// For returns the session's profile for the named user, or for the default one for "".
func (s *Settings) For(name string) (Profile, error) {
	u, err := s.User(name)
	if err != nil {
		return Profile{}, err
	}
	home, err := os.Stat(u.Home)
	container, session := s.layers()
	return sessionProfile(container, session, u, err == nil && home.IsDir()), nil
}

func (s *Settings) layers() (container, session Defaults) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.container, s.session
}

func containerProfile(container Defaults, u User) Profile {
	env := map[string]string{"PATH": defaultPath, "HOME": u.Home}
	maps.Copy(env, container.Env)
	return Profile{User: u, Env: env, Dir: cmp.Or(container.Dir, "/")}
}

func sessionProfile(container, session Defaults, u User, homeExists bool) Profile {
	p := containerProfile(container, u)
	// A HOME that the container sets is meant for its own user.
	if u.Credential != nil {
		p.Env["HOME"] = u.Home
	}
	if u.Name != "" {
		p.Env["USER"], p.Env["LOGNAME"] = u.Name, u.Name
	}
	maps.Copy(p.Env, session.Env)
	switch {
	case session.Dir != "":
		p.Dir = session.Dir
	case p.Dir == "/" && homeExists:
		p.Dir = u.Home
	}
	return p
}
